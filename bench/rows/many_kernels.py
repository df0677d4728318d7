"""What ten times the kernels of a module, and ten times the files of a native folder, cost."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from measure import BENCH_PROGRAMS, LOCKSTEP, Bench, Command, Figure, Row, Run, cost, run

NEEDS_GPU = False
KERNELS, COPIES = 600, 400
HEADER = ".version 8.0\n.target sm_89\n.address_size 64\n"


def kernel(nth: int, error: int = 0) -> str:
    return f""".visible .entry k{nth}(.param .u64 p) {{
  .reg .u64 a, o; .reg .u32 t;
  ld.param.u64 a, [p]; mov.u32 t, %tid.x; mul.wide.u32 o, t, 4; add.u64 a, a, o;
  add.u32 t, t, {nth + error}; st.global.u32 [a], t; ret;
}}
"""


def record(folder: Path, kernels: int) -> Run:
    folder.mkdir(exist_ok=True)
    module = folder / "module.ptx"
    module.write_text(HEADER + "".join(map(kernel, range(kernels))))
    program: Command = [BENCH_PROGRAMS / "many_kernels", "--module", module, "--kernels", str(kernels)]
    return run([LOCKSTEP, "record", "-o", folder / "trace", "--driver", "cpu", "--", *program])


def write_ports(folder: Path, kernels: int, text_of: Callable[[int], str]) -> Path:
    folder.mkdir()
    for nth in range(kernels):
        (folder / f"k{nth}.ptx").write_text(text_of(nth))
    return folder


def commands(folder: Path, kernels: int) -> dict[str, Callable[[], Run]]:
    record(folder, kernels)
    trace = folder / "trace"
    right = write_ports(folder / "right", kernels, lambda nth: HEADER + kernel(nth))
    wrong = write_ports(folder / "wrong", kernels, lambda nth: HEADER + kernel(nth, nth == kernels - 1))

    def lockstep(command: str, *options: str | Path, exit_code: int = 0) -> Callable[[], Run]:
        return partial(run, [LOCKSTEP, command, trace, *options], exit_code)

    return {
        "`record`": partial(record, folder, kernels),
        "`info`": lockstep("info"),
        "`dump`": lockstep("dump"),
        "`extract`": lockstep("extract", "--steps", "2:", "-o", folder / "extract"),
        "`replay`": lockstep("replay", "--engine", "cpu"),
        "`replay --native`": lockstep("replay", "--engine", "cpu", "--native", right),
        "`manifest`": lockstep("manifest", right),
        "`bisect --native`": lockstep("bisect", "--engine", "cpu", "--native", wrong, exit_code=1),
    }


def processor_seconds(command: Callable[[], Run]) -> float:
    return command().processor_seconds


def measure(bench: Bench) -> Iterator[Row]:
    sides = [commands(bench.folder / str(kernels), kernels) for kernels in (KERNELS, 10 * KERNELS)]
    for what in sides[0]:
        times = bench.medians({nth: partial(processor_seconds, side[what]) for nth, side in enumerate(sides)})
        few, many = (Figure(seconds, "s") for seconds in times.values())
        yield cost(f"ten times the kernels: {what}", many, "a tenth", few, 12)

    folder = bench.folder / "copies"
    record(folder, COPIES)
    module = (folder / "module.ptx").read_text()
    native = write_ports(folder / "native", COPIES, lambda _: module)
    replay: Command = [LOCKSTEP, "replay", folder / "trace", "--engine", "cpu"]
    plain, ported = (
        Figure(run(command).peak_bytes / 2**20, "MiB") for command in (replay, [*replay, "--native", native])
    )
    yield cost(f"memory with {COPIES} ports, each a copy of the module", ported, "no ports", plain)
