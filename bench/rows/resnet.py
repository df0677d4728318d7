"""ResNet-18 from its first CUDA call to its result, at each golden level."""

import importlib.util
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from measure import RECORD, ROOT, Bench, Command, Figure, Row, Unavailable, cost

NEEDS_GPU = True
TARGETS = {"readbacks": 1.15, "hashes": 1.4, "steps": 2.5}


def time_under(tools: Sequence[Command]) -> list[float]:
    """The seconds under each tool, each in a new process.

    Importing PyTorch takes far longer than what is timed, so all do that side by side. Then they run one at
    a time, each to its end. One more goes first, to bring the libraries into the page cache.
    """
    if importlib.util.find_spec("torchvision") is None:
        raise Unavailable("needs PyTorch and torchvision")
    program: Command = [sys.executable, ROOT / "bench/resnet_inference.py"]
    pipe = subprocess.PIPE
    with ExitStack() as stack:
        processes = [
            stack.enter_context(
                subprocess.Popen(
                    [*tool, *program], stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True
                )
            )
            for tool in [[], *tools]
        ]
        for process in processes:
            wait_until_ready(process)
        results = [finish(process) for process in processes]
    if len({digest for _, digest in results}) != 1:
        raise OSError("ResNet-18 did not give the same results in all runs")
    return [seconds for seconds, _ in results[1:]]


def wait_until_ready(process: "subprocess.Popen[str]") -> None:
    output = ""
    for line in process.stdout or []:
        if line == "ready\n":
            return
        output += line
    raise subprocess.CalledProcessError(process.wait(), process.args, output, "")


def finish(process: "subprocess.Popen[str]") -> tuple[float, str]:
    output, _ = process.communicate("go\n")
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, process.args, output, "")
    _, seconds, digest = next(line for line in output.splitlines() if line.startswith("result ")).split()
    return float(seconds), digest


def measure(bench: Bench) -> Iterator[Row]:
    tools: list[Command] = []
    for turn in range(bench.runs):
        tools.append([])
        for level in TARGETS:
            trace = bench.fresh(f"{level}{turn}.lockstep")
            tools.append([*RECORD, "-o", trace, "--goldens", level, "--"])
    times = time_under(tools)
    sides = 1 + len(TARGETS)
    plain, *recorded = (Figure(statistics.median(times[side::sides]), "s") for side in range(sides))
    for (level, target), seconds in zip(TARGETS.items(), recorded, strict=True):
        yield cost(f"ResNet-18, `{level}`", seconds, "no recording", plain, target)
