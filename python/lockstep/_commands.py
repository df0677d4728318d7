"""The commands as functions. A keyword is the option of that name: `time_limit=5` is `--time-limit 5`, and
`poison=False` is `--no-poison`.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from ._errors import Error
from ._program import StrPath, run
from ._results import Bisection, Comparison, Explanation, Recording, Replay, Result, parse_result

if TYPE_CHECKING:
    from ._elements import Array

Mode = Literal["isolated", "chained"]
# A number, text such as "2:5", or a pair with both ends included and None for an open one.
Span = int | str | tuple[int | None, int | None]
Patterns = str | list[str] | tuple[str, ...]
Option = StrPath | bool | float | Span | list[str] | tuple[str, ...] | None

_R = TypeVar("_R", bound=Result)
_EXIT_CODES = {"pass": 0, "mismatch": 1, "incomplete": 3}
_SEPARATORS = {"size": "x", "steps": ":", "frames": ":"}
# A pattern may hold a comma, so these options are given once for each item.
_REPEATED = ("kernel", "skip_kernel")


def _words(options: Mapping[str, Option]) -> list[str]:
    words = []
    for name, value in options.items():
        option = "--" + name.replace("_", "-")
        if value is None:
            continue
        if isinstance(value, bool):
            opposite = option.replace("--no-", "--") if name.startswith("no_") else "--no" + option[1:]
            words.append(option if value else opposite)
            continue
        if isinstance(value, (tuple, list)) and name in _REPEATED and (value or name == "skip_kernel"):
            words += [word for pattern in value for word in _words({name: pattern})]
            continue
        if isinstance(value, (tuple, list)):
            value = _SEPARATORS.get(name, ",").join("" if item is None else str(item) for item in value)
        elif isinstance(value, os.PathLike):
            value = os.fspath(value)
        if value == "":
            raise Error(f"{name} is empty")
        words.append(f"{option}={value}")
    return words


def _operand(path: StrPath) -> str:
    """So that no file's name is taken for an option."""
    name = os.fspath(path)
    return f"./{name}" if name.startswith("-") else name


def _error(messages: str, code: int) -> Error:
    lines = [line.removeprefix("lockstep: ") for line in messages.splitlines()]
    return Error("\n".join(lines) or f"lockstep ended with status {code}")


def _judge(kind: type[_R], command: str, operands: Sequence[StrPath], options: Mapping[str, Option]) -> _R:
    with tempfile.TemporaryDirectory(prefix="lockstep-") as folder:
        report = Path(folder, "result.json")
        done = run([command, *map(_operand, operands), *_words(options), "--json", report])
        text = report.read_bytes() if report.exists() else b""
    if not text or done.returncode not in _EXIT_CODES.values():
        raise _error(done.stderr, done.returncode)
    document = json.loads(text)
    if _EXIT_CODES[document["verdict"]] != done.returncode:
        raise _error(done.stderr, done.returncode)
    sys.stderr.write(done.stderr)
    return parse_result(kind, document, done.stdout)


def replay(
    trace: StrPath,
    *,
    engine: str | None = None,
    mode: Mode | None = None,
    native: StrPath | None = None,
    policy: StrPath | None = None,
    steps: Span | None = None,
    frames: Span | None = None,
    kernel: Patterns | None = None,
    skip_kernel: Patterns | None = None,
    **options: Option,
) -> Replay:
    """Runs a trace again and compares each step with its golden. A missing engine is `incomplete`."""
    options.update(engine=engine, mode=mode, native=native, policy=policy)
    options.update(steps=steps, frames=frames, kernel=kernel, skip_kernel=skip_kernel)
    return _judge(Replay, "replay", [trace], options)


def bisect(
    trace: StrPath,
    *,
    engine: str | None = None,
    native: StrPath | None = None,
    policy: StrPath | None = None,
    **options: Option,
) -> Bisection:
    """Finds the kernels that make a chained replay's outputs fail."""
    return _judge(Bisection, "bisect", [trace], dict(options, engine=engine, native=native, policy=policy))


def explain(
    trace: StrPath,
    *,
    step: int | None = None,
    at: tuple[int, ...] | str | None = None,
    byte: int | None = None,
    output: StrPath | None = None,
    **options: Option,
) -> Explanation:
    """Finds the thread and the instruction behind a value: by default the first mismatch's worst."""
    pixel = at if at is None or isinstance(at, str) else ",".join(map(str, at))
    return _judge(
        Explanation, "explain", [trace], dict(options, step=step, at=pixel, byte=byte, output=output)
    )


def compare(
    golden: StrPath | Array,
    actual: StrPath | Array,
    *,
    policy: StrPath | None = None,
    flip: bool = False,
    ssim: bool = False,
    **options: Option,
) -> Comparison:
    """Compares two images, folders of frames, or arrays. A policy sees an array as golden.npy."""
    with tempfile.TemporaryDirectory(prefix="lockstep-") as folder:

        def as_file(image: StrPath | Array, name: str) -> StrPath:
            if isinstance(image, (str, os.PathLike)):
                return image
            import numpy as np

            np.save(Path(folder, name), np.ascontiguousarray(image), allow_pickle=False)
            return Path(folder, name)

        files = [as_file(golden, "golden.npy"), as_file(actual, "actual.npy")]
        return _judge(Comparison, "compare", files, dict(options, policy=policy, flip=flip, ssim=ssim))


def _identity(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None


def record(
    command: Sequence[StrPath],
    output: StrPath,
    *,
    driver: StrPath | None = None,
    goldens: Literal["steps", "hashes", "readbacks"] | None = None,
    sweep: Literal["all", "reachable"] | None = None,
    frame_end: str | None = None,
    verify: bool | None = None,
    env: Mapping[str, str] | None = None,
    cwd: StrPath | None = None,
    **options: Option,
) -> Recording:
    """Runs a program, with this process's standard input and output, and records it to `output`.

    `env` and `cwd` are the program's; `output` and `driver` start from our own folder. Raises Error if no
    trace was written there, as when a run fails and `output` exists: the message then says where it is.
    """
    if isinstance(command, str):
        raise TypeError("the command is a list of words, as in ['./program', '--its-option']")
    path = Path(output).absolute()
    earlier = _identity(path)
    if driver is not None and os.sep in os.fspath(driver):
        driver = Path(driver).absolute()
    options.update(
        output=path, driver=driver, goldens=goldens, sweep=sweep, frame_end=frame_end, verify=verify
    )
    done = run(["record", *_words(options), "--", *command], capture_output=False, env=env, cwd=cwd)
    # The exit code may be the program's, so it cannot say this.
    if _identity(path) in (None, earlier):
        raise _error(done.stderr, done.returncode)
    return Recording(path, done.returncode, done.stderr)
