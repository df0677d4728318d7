"""The upscaler at 1440p where it differs from its goldens, beside the run that matches."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import one_ulp
from measure import LOCKSTEP, RECORD, ROOT, Bench, Figure, Row, cost, run

from rows.checking import UPSCALER

NEEDS_GPU = True
FAULTY = ("--native", ROOT / "corpora/upscaler/faulty")


def measure(bench: Bench) -> Iterator[Row]:
    trace, ports, policy, report = (bench.folder / name for name in ("trace", "ports", "policy", "report"))
    run([*RECORD, "-o", trace, "--", *UPSCALER])
    one_ulp.write_ports(trace, ports)
    policy.write_text(one_ulp.policy(2560, 1440))
    nudged = ("--native", ports, "--policy", policy)

    def timed(command: str, *options: str | Path, exit_code: int = 0) -> Callable[[], float]:
        return lambda: run([LOCKSTEP, command, trace, "--engine", "cuda", *options], exit_code).seconds

    def with_report() -> float:
        shutil.rmtree(report, ignore_errors=True)
        return timed("replay", "--mode", "chained", *FAULTY, "--report", report, exit_code=1)()

    def recording(*options: str) -> Callable[[], float]:
        return lambda: run([LOCKSTEP, "record", *options, "-o", bench.fresh("new"), "--", *UPSCALER]).seconds

    # These fill the driver's cache of compiled PTX.
    timed("replay", "--steps", "1:18", *nudged)()
    timed("replay", "--steps", "1:18", *FAULTY, exit_code=1)()
    sides = {
        "matching": timed("replay", "--mode", "chained"),
        "faulty": timed("replay", "--mode", "chained", *FAULTY, exit_code=1),
        "chained": timed("replay", "--mode", "chained", *nudged),
        "isolated": timed("replay", "--mode", "isolated", *nudged),
        "report": with_report,
        "bisect": timed("bisect", *FAULTY, exit_code=1),
        "verified": recording(),
        "unverified": recording("--no-verify"),
    }
    times = {side: Figure(seconds, "s") for side, seconds in bench.medians(sides).items()}
    matching = ("the run that matches", times["matching"])
    yield cost("the upscaler at 1440p, chained, with a faulty kernel", times["faulty"], *matching, at_most=3)
    yield cost("… with `--report`", times["report"], "without", times["faulty"], at_most=1.5)
    size = sum(path.stat().st_size for path in report.rglob("*"))
    yield Row("… the report's size", Figure(size / 1e6, "MB"), at_most=150)
    for mode in ("chained", "isolated"):
        yield cost(f"every launch an ulp off, within its policy, {mode}", times[mode], *matching, at_most=3)
    yield cost("`bisect` to the faulty kernel", times["bisect"], *matching, at_most=12)
    yield cost("`record`, verifying", times["verified"], "`--no-verify`", times["unverified"], at_most=3)
