"""Records test programs at every golden level, replays each trace, and has a planted fault found in it."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SKIPPED = 77
FAULTY = Path(__file__).parent / "faulty"
# `filtered` leaves out every step but the launches of add, so that the others' work becomes inputs.
LEVELS = {
    "steps": ["--goldens", "steps"],
    "hashes": ["--goldens", "hashes"],
    "readbacks": ["--goldens", "readbacks"],
    "filtered": ["--goldens", "hashes", "--kernel", "add"],
    "reachable": ["--goldens", "hashes", "--sweep", "reachable"],
}
NO_EXIT_HANDLERS = {"exec_in_place", "forked_workers"}


class CheckError(Exception):
    pass


def run(*command: str | Path, codes: tuple[int, ...] = (0,)) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=200)
    if done.returncode not in codes:
        words = " ".join(map(str, command))
        raise CheckError(f"{words}\nexited with {done.returncode}, not {codes}\n{done.stdout}{done.stderr}")
    return done


def replays(level: str, cpu_driver: Path | None, *, brief: bool) -> list[list[str | Path]]:
    """The options of each replay that must pass. The first is also run with the fault."""
    cuda: list[str | Path] = ["--engine", "cuda", *(["--library", cpu_driver] if cpu_driver else [])]
    ways = [cuda]
    if level == "steps":
        ways.append([*cuda, "--mode", "chained", "--relocate"])
    if cpu_driver and not brief:
        ways.append(["--engine", "cpu", "--relocate"])
    return ways


def find_fault(replay: list[str | Path], level: str) -> None:
    found = run(*replay, "--native", FAULTY, "--json", "-", codes=(1,))
    result = json.loads(found.stdout)
    if not any(step["differences"] for step in result["mismatches"]):
        raise CheckError(f"no step differs\n{found.stdout}")
    if level != "readbacks" and result["first_mismatch"]["kernel"] != "add":
        raise CheckError(f"the fault was laid to {result['first_mismatch']}")


def check(lockstep: Path, program: Path, level: str, cpu_driver: Path | None, *, brief: bool) -> str:
    """Returns a line of the table, with what went wrong below it."""
    title = f"{program.name}, {level}"
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace")
        driver = ["--driver", "cpu"] if cpu_driver else []
        record: list[str | Path] = [lockstep, "record", "-o", trace, *LEVELS[level], *driver, "--", program]
        done = subprocess.run(record, capture_output=True, text=True, check=False, timeout=200)
        if done.returncode == SKIPPED:
            return f"skip  {title}: {done.stderr.splitlines()[0]}"
        if level == "filtered" and "would ruin a stream capture" in done.stderr:
            return f"skip  {title}: the recorder cannot wait for left-out steps during a capture"
        if level == "reachable" and program.name in NO_EXIT_HANDLERS:
            return f"skip  {title}: nothing sweeps the last steps of a process that skips its exit handlers"
        try:
            if done.returncode != 0 or "warning" in done.stderr:
                raise CheckError(f"record exited with {done.returncode}\n{done.stderr}")
            ways = replays(level, cpu_driver, brief=brief)
            for of_process in Path(folder).iterdir():
                run(lockstep, "check", of_process)
                for options in ways:
                    run(lockstep, "replay", of_process, *options)
            find_fault([lockstep, "replay", trace, *ways[0]], level)
        except CheckError as error:
            return f"FAIL  {title}\n{error}"
    return f"pass  {title}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--driver", choices=["cpu"], help="in place of the system's")
    parser.add_argument("--level", choices=LEVELS, action="append")
    parser.add_argument("lockstep", type=Path)
    parser.add_argument("programs", type=Path, nargs="+")
    options = parser.parse_args()
    cpu_driver = options.lockstep.parent.parent / "lib/lockstep/cpu/libcuda.so.1" if options.driver else None
    os.environ["LOCKSTEP_CPU_DEVICES"] = "2"

    def check_case(case: tuple[Path, str]) -> str:
        line = check(options.lockstep, *case, cpu_driver, brief=case[1] not in {"steps", "readbacks"})
        heading, _, details = line.partition("\n")
        print(heading, flush=True)
        if details:
            print(f"\n== {heading}\n{details}", file=sys.stderr, flush=True)
        return line[:4]

    cases = [(program.resolve(), level) for level in options.level or LEVELS for program in options.programs]
    # On a GPU, most of the time goes into starting the driver.
    with ThreadPoolExecutor(1 if cpu_driver else os.cpu_count()) as pool:
        outcomes = set(pool.map(check_case, cases))
    return 1 if "FAIL" in outcomes else 0 if "pass" in outcomes else SKIPPED


if __name__ == "__main__":
    sys.exit(main())
