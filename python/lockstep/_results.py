"""Results as objects. Fields are named as in schemas/report.schema.json, which explains them."""

import dataclasses
import types
import typing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from ._launch import Layout
from ._trace import Trace

_T = TypeVar("_T")


@dataclass(frozen=True)
class Tally:
    """Mismatched and tolerated steps count as checked too."""

    checked: int
    mismatched: int
    unchecked: int
    skipped: int
    tolerated: int


@dataclass(frozen=True)
class Metrics:
    """A figure that was not measured is None."""

    differing_pixels: int | None
    max_abs: float | None
    psnr: float | None
    mean_abs: float | None
    max_rel: float | None
    rmse: float | None
    max_steps: int | None
    ssim: float | None
    flip_mean: float | None
    flip_max: float | None


@dataclass(frozen=True)
class Difference:
    """How one resource, readback or file differs from its golden."""

    resource: int
    label: str
    parameters: list[int]
    first_byte: int
    differing_bytes: int
    pixel: dict[str, int] | None
    offset: int
    layout: Layout | None
    metrics: Metrics | None
    rule: str | None
    violations: list[dict[str, str]]
    tolerated: bool
    plane: dict[str, int | None] | None


@dataclass(frozen=True)
class Finding:
    """A step that did not match bit for bit."""

    step: int
    frame: int
    operation: str
    kernel: str | None
    native: bool
    status: Literal["matched", "tolerated", "differed", "faulted", "unchecked"]
    error_source: Literal["own", "inputs", "earlier"] | None
    reason: str | None
    differences: list[Difference]


@dataclass(frozen=True)
class KernelTally:
    name: str
    demangled: str
    launches: int
    mismatched: int
    unchecked: int
    tolerated: int
    native: int
    seconds: float | None
    worst: Metrics


@dataclass(frozen=True)
class Culprit:
    kernel: str
    demangled: str
    proof: Literal["switching", "starting", "isolation"]
    together_with: list[str]
    first_bad: Finding | None
    command: str


@dataclass(frozen=True)
class Site:
    """An instruction, and a thread that came to it. `source` is FILE:LINE."""

    block: list[int]
    thread: list[int]
    instruction: str | None
    ptx_line: int
    source: str | None
    in_port: bool


@dataclass(frozen=True)
class Divergence(Site):
    """Values are bits, as in "0x3c00". Unless it is `proved`, it is only the best evidence."""

    inputs: list[str]
    expected: str | None
    actual: str | None
    kind: Literal["wrong", "rounding", "unspecified", "unset", "race"]
    proved: bool
    recorded: Site | None


@dataclass(frozen=True, repr=False)
class Result:
    """True only if it passed. str() is the terminal's report, and `json` has every field."""

    verdict: Literal["pass", "mismatch", "incomplete"]
    steps: Tally
    first_mismatch: Finding | None
    mismatches: list[Finding]
    unchecked: list[Finding]
    tolerated: list[Finding]
    shortfalls: list[str]
    notes: list[str]
    text: str
    json: dict[str, Any]

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<lockstep.{type(self).__name__}: {self.verdict}, {self.steps}>"


@dataclass(frozen=True, repr=False)
class Replay(Result):
    engine: str
    mode: Literal["isolated", "chained"]
    launches: dict[str, int]
    kernels: list[KernelTally]


@dataclass(frozen=True, repr=False)
class Bisection(Replay):
    """`culprits` are mangled names in order of first launch, and `blame` has the case against each."""

    culprits: list[str]
    blame: list[Culprit]
    suspects: list[str]


@dataclass(frozen=True, repr=False)
class Explanation(Replay):
    """Who wrote one value, and where it went wrong."""

    writer: Site | None
    divergence: Divergence | None
    turn: Site | None
    fault: Site | None
    non_finite: Site | None
    race: list[Site]


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    metrics: Metrics


@dataclass(frozen=True)
class Recording:
    """True only if the program, the recording and any verification all succeeded.

    `exit_code` is that of `lockstep record`, and `messages` what it and the program wrote to standard error.
    """

    path: Path
    exit_code: int
    messages: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.exit_code == 0

    def __fspath__(self) -> str:
        return str(self.path)

    def open(self) -> Trace:
        return Trace(self.path)


def _convert(kind: Any, value: Any) -> Any:  # noqa: ANN401
    if value is None:
        return None
    if isinstance(kind, types.UnionType):
        return _convert(typing.get_args(kind)[0], value)
    if typing.get_origin(kind) is list:
        return [_convert(typing.get_args(kind)[0], item) for item in value]
    if dataclasses.is_dataclass(kind):
        fields = typing.get_type_hints(kind)
        return typing.cast(type, kind)(**{name: _convert(fields[name], value.get(name)) for name in fields})
    return float(value) if kind is float else value  # JSON has "Infinity" as a string.


def parse_result(kind: type[_T], document: dict[str, Any], text: str) -> _T:
    return typing.cast(_T, _convert(kind, document | {"text": text, "json": document}))
