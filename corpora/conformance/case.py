"""What a conformance case is, and the PTX that it becomes."""

import re
from dataclasses import dataclass

REGISTERS = {"p": "pred", "h": "b16", "s": "b16", "f": "b32", "r": "b32", "x": "b32", "d": "b64", "l": "b64"}
REGISTERS |= {"b": "b16", "y": "b32", "e": "b16"}


@dataclass(frozen=True)
class Format:
    kind: str  # float, unorm, snorm, uint or sint
    bits: int
    channels: int

    def __str__(self) -> str:
        return f"{self.kind}{self.bits}x{self.channels}"

    @property
    def size(self) -> int:
        return 4 if self.bits == 10 else self.bits // 8 * self.channels


@dataclass(frozen=True)
class Sampler:
    filter: str = "point"  # or linear
    address: str = "clamp"  # or wrap, mirror, border
    flags: int = 0  # CU_TRSF_*
    border: tuple[float, ...] = (0.25, 0.7, -0.3, 3.0)
    level_filter: str = "point"
    levels: tuple[float, float, float] = (0, 0, 0)  # Bias, lowest and highest.


@dataclass(frozen=True)
class Image:
    """The memory behind a case's texture or, without a sampler, its surface."""

    format: Format
    width: int
    height: int
    texels: bytes
    sampler: Sampler | None = None
    linear: bool = False  # In a buffer, whose pitch is the width of a row.
    depth: int = 0
    flags: int = 2  # CUDA_ARRAY3D_*; surface loads and stores by default
    smaller: tuple["Image", ...] = ()  # The further levels of a mipmap.


@dataclass(frozen=True)
class Case:
    """One launch of one kernel.

    In `body`, %index is the thread's number in the grid, %in and %out point at its own records, and
    %object is the image's handle. Registers such as %r7 are declared by their letter in REGISTERS.
    """

    name: str
    body: str
    threads: int  # A multiple of `block`.
    input: bytes
    output_per_thread: int
    image: Image | None = None
    declarations: str = ""  # At module scope.
    block: int = 128
    shared_bytes: int = 0  # Dynamic shared memory.
    target: str = "sm_89"

    def entry(self, kernel: str) -> str:
        counts: dict[str, int] = {}
        for letter, number in re.findall(r"%([a-z])(\d+)\b", self.body):
            counts[letter] = max(counts.get(letter, 0), int(number) + 1)
        registers = " ".join(f".reg .{REGISTERS[letter]} %{letter}<{n}>;" for letter, n in counts.items())
        return f"""{self.declarations}
.visible .entry {kernel}(.param .u64 in, .param .u64 out, .param .u64 object) {{
.reg .b32 %index, %block, %thread; .reg .b64 %in, %out, %object; {registers}
ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; ld.param.u64 %object, [object];
mov.u32 %block, %ctaid.x; mov.u32 %thread, %tid.x; mad.lo.u32 %index, %block, {self.block}, %thread;
mad.wide.u32 %in, %index, {len(self.input) // self.threads}, %in;
mad.wide.u32 %out, %index, {self.output_per_thread}, %out;
{self.body}
ret;
}}
"""


def kernels(cases: list[Case]) -> dict[str, Case]:
    """By kernel name: the case's own as an identifier, numbered if it comes again."""
    named: dict[str, Case] = {}
    for case in cases:
        name = stem = re.sub(r"\W+", "_", case.name).strip("_")
        number = 1
        while name in named:
            number += 1
            name = f"{stem}__{number}"
        named[name] = case
    return named


def modules(cases: list[Case]) -> list[tuple[str, dict[str, Case]]]:
    """PTX texts, each with its kernels. Cases share a module unless they declare something."""
    groups: list[dict[str, Case]] = []
    closed = True
    for name, case in kernels(cases).items():
        if closed or case.declarations:
            groups.append({})
        groups[-1][name] = case
        closed = bool(case.declarations) or len(groups[-1]) == 32
    return [(module_text(group), group) for group in groups]


def module_text(group: dict[str, Case]) -> str:
    header = f".version 8.7\n.target {max(case.target for case in group.values())}\n.address_size 64\n"
    return header + "".join(case.entry(name) for name, case in group.items())
