"""`explain` of one launch of the upscaler at 1440p, with a port whose last sum takes a wrong operand."""

from collections.abc import Callable, Iterator

from measure import CORPUS_PROGRAMS, LOCKSTEP, RECORD, Bench, Figure, Row, run

NEEDS_GPU = False
STEP = "14"  # The launch of `accumulate`.


def measure(bench: Bench) -> Iterator[Row]:
    trace, ports = bench.folder / "trace", bench.folder / "ports"
    upscaler = CORPUS_PROGRAMS / "upscaler"
    run([*RECORD, "--driver", "cpu", "-o", trace, "--", upscaler, "--size", "2560x1440", "--frames", "1"])
    ptx = run([LOCKSTEP, "dump", trace, "--kernel", "accumulate", "--ptx"]).output
    before, _, after = ptx.rpartition("fma.rn.f32")
    operands, _, after = after.partition(";")
    result, factor, other_factor, _ = operands.split(",")
    ports.mkdir()
    (ports / "accumulate.ptx").write_text(
        f"{before}fma.rn.f32{result},{factor},{other_factor},{factor};{after}"
    )

    def explain(selection: str) -> Callable[[], float]:
        command = (LOCKSTEP, "explain", trace, "--engine", "cpu", "--native", ports, selection, STEP)
        return lambda: run(command, exit_code=1).seconds

    times = bench.medians({"with `--step`": explain("--step"), "with its trials": explain("--steps")})
    for how, seconds in times.items():
        yield Row(f"`explain` of a launch at 1440p, {how}", Figure(seconds, "s"), at_most=10)
