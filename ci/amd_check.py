"""Runs the HIP ports on a Radeon, and writes one result file to send back.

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
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TOP = Path(__file__).resolve().parents[1]
EXIT_CODES = {"pass": 0, "fail": 1, "incomplete": 3}
RUNTIME_VARIABLES = ("HSA_", "HIP_", "ROCM_", "ROCR_", "AMD_", "ZLUDA_", "D4R_")
TIME_LIMIT_SECONDS = 1800

Json = dict[str, Any]


@dataclass
class Check:
    title: str
    arguments: list[str]
    culprit: str = ""  # The kernel whose planted fault must be found; none for a run that must pass.


def replay(program: str, *options: str) -> list[str]:
    return ["replay", f"corpora/{program}.lockstep", *options]


def hip_checks(engine: list[str]) -> list[Check]:
    def ports(program: str, folder: str, policy: str, *options: str) -> list[str]:
        native = ["--native", f"corpora/{program}/{folder}", "--require-native"]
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


def zluda_checks(library: str) -> list[Check]:
    engine = ["--engine", "shim", "--library", library]
    return [
        *(Check(f"{name} on ZLUDA", replay(name, *engine)) for name in ("pointers", "runtime", "surfaces")),
        Check("upscaler on ZLUDA", replay("upscaler", *engine, "--policy", "corpora/upscaler/policy.toml")),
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


def outcome(check: Check, record: Json) -> str:
    result = record["result"]
    if record["exit"] == EXIT_CODES["incomplete"]:
        return "incomplete"
    if check.culprit:
        first = result.get("first_mismatch") or {}
        # A kernel that crashed or hung has not shown that wrong values are seen.
        found = record["exit"] == 1 and first.get("kernel") == check.culprit and first["status"] == "differed"
        return "pass" if found else "fail"
    if record["exit"] != 0 or result.get("verdict") != "pass":
        return "fail"
    all_native = result["launches"]["native"] == result["launches"]["total"]
    return "pass" if all_native or "--native" not in check.arguments else "incomplete"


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
    engine = ["--engine", "hip"]
    engine += ["--library", options.library] if options.library else []
    engine += ["--allow-gfx-override"] if options.allow_gfx_override else []

    devices = run(lockstep, ["devices", *engine])
    print(said(devices), flush=True)
    records = []
    for check in hip_checks(engine) + (zluda_checks(options.zluda) if options.zluda else []):
        record = run(lockstep, check.arguments)
        records.append({"title": check.title, "outcome": outcome(check, record)} | record)
        print(f"{records[-1]['outcome']:11} {check.title}", flush=True)
        if records[-1]["outcome"] != "pass":
            print(" " * 12 + said(record).partition("\n")[0])

    outcomes = {record["outcome"] for record in records}
    verdict = next(word for word in ("fail", "incomplete", "pass") if word in outcomes)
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
