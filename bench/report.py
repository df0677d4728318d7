#!/usr/bin/python3
"""Times --report and its page, on 10,000 steps and on a pair of 4K surfaces. Needs the tests built."""

import sys
import tempfile
import time
from pathlib import Path

import numpy
from measure import BUILD, LOCKSTEP, ROOT, run

sys.path.insert(0, str(ROOT / "tests/report"))

import browser  # type: ignore[import]  # noqa: E402

# The median of 60 redraws, each after a move. Reading a pixel back makes the canvas finish its work.
REDRAWS = """const [canvas, move] = [document.getElementById(arguments[0]), new Function(arguments[1])];
    const times = Array.from({ length: 60 }, () => {
        const start = performance.now();
        move();
        canvas.getContext("2d").getImageData(0, 0, 1, 1);
        return performance.now() - start;
    });
    return times.sort((one, other) => one - other)[30];"""
REDRAWS_OF = {
    "grid": "gridChart.draw()",
    "pixels": "viewer.centre.x += 1 / viewer.zoom; viewer.draw()",
}


def seconds_of(*arguments: str | Path) -> float:
    return run([LOCKSTEP, *arguments], exit_code=1).seconds


def measure(title: str, report: Path, *arguments: str | Path) -> None:
    plain, full = seconds_of(*arguments), seconds_of(*arguments, "--report", report)
    size = sum(path.stat().st_size for path in report.rglob("*")) / 2**20
    print(f"{title}: {plain:.2f} s, with --report {full:.2f} s, {size:.0f} MiB")
    with browser.start() as page:
        page.get("about:blank")
        start = time.perf_counter()
        page.get((report / "index.html").as_uri())
        browser.settle(page)
        opened = time.perf_counter()
        page.execute_script("document.getElementById('worst').click()")
        browser.settle(page)
        print(f"  opened in {opened - start:.2f} s, worst pixel {time.perf_counter() - opened:.2f} s later")
        for canvas, move in REDRAWS_OF.items():
            print(f"  redrawing the {canvas}: {page.execute_script(REDRAWS, canvas, move):.1f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run([BUILD / "tests/make_report_traces", folder])
        measure("10,000 steps", folder / "long", "replay", folder / "long.lockstep", "--engine", "cpu")

        random = numpy.random.default_rng(1)
        ramp = numpy.linspace(0, 2, 3840)[:, None]
        golden = (ramp + random.random((2160, 3840, 4), "f4") / 16).astype("f2")
        golden.tofile(folder / "golden.raw")
        (golden.view("u2") + random.integers(0, 3, golden.shape, "u2")).tofile(folder / "actual.raw")
        files = (folder / "golden.raw", folder / "actual.raw")
        measure("4K RGBA16F", folder / "4k", "compare", *files, "--format", "rgba16f", "--size", "3840x2160")


if __name__ == "__main__":
    main()
