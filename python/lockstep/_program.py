"""Running the lockstep program that came with this package.

Everything that executes does so in the program. Its workers are that same program started again, so a kernel
that crashes or hangs leaves this process, and any CUDA context in it, alone.
"""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from ._errors import Error

StrPath = str | os.PathLike[str]
_SECONDS_TO_STOP = 3


def program() -> Path:
    """The path of the lockstep program."""
    package = Path(__file__).resolve().parent
    # In a wheel it is inside the package. Elsewhere the package is lib/lockstep/python/lockstep.
    for path in (package / "bin/lockstep", (package / "../../../../bin/lockstep").resolve()):
        if path.is_file():
            return path
    raise Error(f"the lockstep program that belongs to {package} is missing")


def _environment(given: Mapping[str, str]) -> dict[str, str]:
    """Metrics and kernels get this Python and its packages, if it can be embedded."""
    return {"LOCKSTEP_PYTHON": f"{sys.executable}:python3:/usr/bin/python3", **given}


def _stop(process: subprocess.Popen[str]) -> None:
    """Workers die with the program. `record` passes the request on, and then finishes its trace."""
    try:
        process.terminate()
        process.communicate(timeout=_SECONDS_TO_STOP)
    except subprocess.TimeoutExpired:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
                os.kill(int(child), signal.SIGKILL)
            process.communicate(timeout=_SECONDS_TO_STOP)
    finally:
        process.kill()
        process.wait()


def run(
    arguments: Sequence[StrPath],
    capture_output: bool = True,
    env: Mapping[str, str] | None = None,
    cwd: StrPath | None = None,
) -> subprocess.CompletedProcess[str]:
    """Waits without the GIL. An exception meanwhile, such as KeyboardInterrupt, stops the program first."""
    with subprocess.Popen(
        [program(), *arguments],
        stdout=subprocess.PIPE if capture_output else None,
        stderr=subprocess.PIPE,
        env=_environment(os.environ if env is None else env),
        cwd=cwd,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            output, messages = process.communicate()
        except BaseException:
            _stop(process)
            raise
    return subprocess.CompletedProcess(process.args, process.returncode, output, messages)


def main() -> NoReturn:
    """The `lockstep` command of a wheel."""
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(program(), ["lockstep", *sys.argv[1:]], _environment(os.environ))
