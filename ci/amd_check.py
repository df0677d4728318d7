"""Runs the HIP ports, and on request ZLUDA, on a Radeon, and writes one result file to send back.

Exits 0 if every check went as it should, 1 if one did not, and 3 if some could not run.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

TOP = Path(__file__).resolve().parents[1]
EXIT_CODES = {"pass": 0, "fail": 1, "incomplete": 3}
RUNTIME_VARIABLES = ("HSA_", "HIP_", "ROCM_", "ROCR_", "AMD_", "ZLUDA_", "D4R_")
TIME_LIMIT_SECONDS = 1800
RECTANGLE_STEP = 22  # The 2D fill of corpora/buffers.lockstep.
# Parts of the reasons for which a step is unchecked when a build of ZLUDA lacks what it needs.
NO_SURFACES = ("cuSurfObjectCreate", "cannot create an array", "images are broken")
LACKS = (*NO_SURFACES, "dropped kernel", "does not support")

Json = dict[str, Any]


@dataclass
class Check:
    title: str
    arguments: list[str]
    culprit: str = ""  # The kernel whose planted fault must be found; none for a run that must pass.
    # For ZLUDA, whose builds differ. The steps of other kernels may be left out for want of a feature.
    needs: set[str] | None = None
    needs_given_surfaces: set[str] = field(default_factory=set)
    known_fault: tuple[str, str] = ("", "")  # The kernel or operation that ZLUDA gets wrong, and how.


def replay(program: str, *options: str) -> list[str]:
    return ["replay", f"corpora/{program}.lockstep", *options]


def hip_checks(engine: list[str]) -> list[Check]:
    def ports(program: str, folder: str, policy: str, *options: str) -> list[str]:
        native = ["--native", f"corpora/{program}/{folder}"]
        return replay(program, *engine, *native, "--policy", f"corpora/{program}/{policy}", *options)

    strict = "hip/policy.toml"
    return [
        Check("surfaces ports, isolated", ports("surfaces", "hip", strict, "--mode", "isolated")),
        Check("surfaces ports, chained", ports("surfaces", "hip", strict, "--mode", "chained")),
        Check("upscaler ports, isolated", ports("upscaler", "hip", strict, "--mode", "isolated")),
        Check("upscaler ports, chained", ports("upscaler", "hip", "policy.toml", "--mode", "chained")),
        *(
            Check(f"planted fault in {name}", ports("upscaler", "hip-faulty", strict, "--kernel", name), name)
            for name in ("dilate_motion", "dense_layer")
        ),
    ]


def zluda_checks(engine: list[str]) -> list[Check]:
    def check(title: str, program: str, *options: str) -> Check:
        return Check(f"{title} on ZLUDA", replay(program, *engine, *options))

    def within_policy(program: str, *options: str) -> Check:
        return check(program, program, "--policy", f"corpora/{program}/policy.toml", *options)

    chained = ("--mode", "chained")
    before_fill = ("--steps", f":{RECTANGLE_STEP - 1}")
    faulty = ("--native", "corpora/buffers/faulty", "--kernel", "gather")
    return [
        check("buffers", "buffers", *before_fill),
        check("buffers, chained,", "buffers", *before_fill, *chained),
        replace(
            check("a 2D fill", "buffers", "--steps", str(RECTANGLE_STEP)),
            known_fault=("fill", "cuMemsetD2D32 fills bytes, over a quarter of the width"),
        ),
        replace(check("planted fault", "buffers", *faulty), culprit="gather"),
        check("runtime", "runtime"),
        check("runtime, chained,", "runtime", *chained),
        replace(
            within_policy("denoiser", "--frames", "1"),
            needs={
                "convolve",
                "normalise",
                "quantise",
                "fp8_layer",
                "resample_history",
                "accumulate",
                "shade",
            },
            known_fault=("quantise", "cvt.satfinite turns infinity into NaN"),
        ),
        replace(check("pointers", "pointers"), needs=set()),
        replace(
            within_policy("surfaces"),
            needs=set(),
            needs_given_surfaces={"store_one", "store_four", "store_ramp"},
        ),
        replace(
            within_policy("upscaler", "--frames", "1"),
            needs={"adapt_exposure"},
            needs_given_surfaces={
                "measure_luma",
                "dilate_motion",
                "gather_features",
                "dense_layer",
                "present",
            },
        ),
    ]


def run(lockstep: Path, arguments: list[str]) -> Json:
    """What a command printed and reported. A crash or a hang leaves `result` empty."""
    record: Json = {"command": ["lockstep", *arguments], "exit": None, "result": {}}
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "result.json")
        try:
            done = subprocess.run(
                [str(lockstep), *arguments, "--json", str(report)],
                cwd=TOP,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=TIME_LIMIT_SECONDS,
                check=False,
            )
            record.update(exit=done.returncode, output=done.stdout.decode(errors="replace"))
            if report.exists():
                record["result"] = json.loads(report.read_bytes())
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            record["problem"] = str(error)
    return record | {"seconds": round(time.monotonic() - started, 1)}


def said(record: Json) -> str:
    return str(record.get("output") or record.get("problem", ""))


def left_out(check: Check, result: Json) -> list[str] | None:
    """The reasons for which steps were left out; None if one of them is no excuse for this check."""
    reasons = list(dict.fromkeys(step["reason"] for step in result["unchecked"]))
    if result["shortfalls"] or len(result["unchecked"]) != result["steps"]["unchecked"]:
        return None
    if check.needs is None:
        return None if reasons else []
    has_surfaces = not any(part in reason for reason in reasons for part in NO_SURFACES)
    needed = check.needs | (check.needs_given_surfaces if has_surfaces else set())
    ran = {kernel["name"] for kernel in result["kernels"] if not kernel["unchecked"]}
    excused = all(any(part in reason for part in LACKS) for reason in reasons)
    return reasons if excused and needed <= ran else None


def judge(check: Check, record: Json) -> Json:
    """Its `outcome`, with what was `left_out` and the `known_fault` that showed."""
    result = record["result"]
    if record["exit"] not in EXIT_CODES.values() or not result:
        return {"outcome": "incomplete" if record["exit"] == EXIT_CODES["incomplete"] else "fail"}
    # A kernel that crashed or hung has not shown that wrong values are seen, and is no known fault.
    blamed = {(step["kernel"] or step["operation"], step["status"]) for step in result["mismatches"]}
    expected = check.culprit or check.known_fault[0]
    if blamed - {(expected, "differed")}:
        return {"outcome": "fail"}
    reasons = left_out(check, result)
    if reasons is None:
        return {"outcome": "incomplete"}
    if check.culprit:
        return {"outcome": "pass" if blamed else "fail"}
    if "--native" in check.arguments and result["launches"]["native"] != result["launches"]["total"]:
        return {"outcome": "incomplete"}
    outcome = "known fault" if blamed else "partial" if reasons else "pass"
    return {"outcome": outcome, "left_out": reasons, "known_fault": check.known_fault[1] if blamed else None}


def describe(record: Json) -> list[str]:
    if record["outcome"] in ("fail", "incomplete"):
        return said(record).splitlines()[:2]
    lines = [f"known fault: {record['known_fault']}"] if record.get("known_fault") else []
    if record.get("left_out"):
        kernels = [kernel["name"] for kernel in record["result"]["kernels"] if kernel["unchecked"]]
        lines += [f"left out: {', '.join(kernels) or 'copies'}", f"first because {record['left_out'][0]}"]
    return lines


def version(lockstep: Path) -> str:
    """Of the program and, in a checkout, of the ports."""
    words = []
    for command in ([str(lockstep), "--version"], ["git", "-C", str(TOP), "describe", "--always", "--dirty"]):
        try:
            words += subprocess.run(command, capture_output=True, text=True, check=False).stdout.split()
        except OSError:
            continue
    return " ".join(words)


def without_private_paths(text: str) -> str:
    for folder, name in ((TOP, "."), (Path.home(), "~")):
        if folder != folder.parent:
            text = text.replace(json.dumps(f"{folder}/")[1:-1], f"{name}/")
    return text


def library_path(text: str) -> str:
    """Commands run in another folder. A bare name is left for the loader to find."""
    return str(Path(text).absolute()) if os.sep in text or Path(text).exists() else text


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ci/amd-check", description=__doc__)
    parser.add_argument("--lockstep", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("-o", "--output", type=Path, default=Path("amd-check.json"), metavar="FILE")
    parser.add_argument("--library", type=library_path, metavar="PATH", help="another libamdhip64")
    parser.add_argument("--zluda", type=library_path, metavar="PATH", help="also replay on this libcuda")
    parser.add_argument("--allow-gfx-override", action="store_true", help="accept HSA_OVERRIDE_GFX_VERSION")
    options = parser.parse_args()
    try:
        # Before the checks take their time, and so that no older verdict outlives an interrupted run.
        options.output.write_text('{"schema": 1, "verdict": "incomplete"}\n')
    except OSError as error:
        parser.error(f"cannot write {options.output}: {error.strerror}")
    return options


def main() -> int:
    options = parse_options()
    lockstep = options.lockstep.absolute()
    override = ["--allow-gfx-override"] if options.allow_gfx_override else []
    engine = ["--engine", "hip", *override, *(["--library", options.library] if options.library else [])]
    checks = hip_checks(engine)
    if options.zluda:
        checks += zluda_checks(["--engine", "shim", "--library", options.zluda, *override])

    devices = run(lockstep, ["devices", *engine])
    print(said(devices), flush=True)
    records = []
    for check in checks:
        record = run(lockstep, check.arguments)
        records.append({"title": check.title} | judge(check, record) | record)
        print(f"{records[-1]['outcome']:12} {check.title}", flush=True)
        for line in describe(records[-1]):
            print(" " * 13 + line.strip())

    outcomes = {record["outcome"] for record in records}
    verdict = next((word for word in ("fail", "incomplete") if word in outcomes), "pass")
    summary = {
        "schema": 1,
        "verdict": verdict,
        "version": version(lockstep),
        "system": platform.platform(),
        "environment": {
            name: value for name, value in os.environ.items() if name.startswith(RUNTIME_VARIABLES)
        },
        "devices": devices,
        "checks": records,
    }
    options.output.write_text(without_private_paths(json.dumps(summary, indent=1)) + "\n")
    print(f"\n{verdict}: please send back {options.output}")
    return EXIT_CODES[verdict]


if __name__ == "__main__":
    sys.exit(main())
