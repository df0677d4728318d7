"""Prints schemas/README.md from the table of CUDA calls. With --check, fails unless that page is current."""

import sys
import textwrap
from pathlib import Path

from generate_cuda_calls import Call, parse

SOURCE = Path(__file__).resolve().parents[1]
COMMAND = "python3 schemas/generate_call_page.py > schemas/README.md"
HEAD = f"""# CUDA calls

Every call of the driver API is passed on, and logged with its thread, time, arguments and result. This page
says what else the recorder does with it. Calls have the names that programs write, with no `_v2`, `_ptds` or
`_ptsz`. A runtime API call counts as the driver calls that it makes.

It is made from `schemas/cuda_calls.txt` by
`{COMMAND}`.
"""
SECTIONS = {
    "modelled": (
        "Modelled",
        "What these do is in the trace, and replays, but for [some uses](../capture/README.md#blind-spots).",
    ),
    "none": (
        "No effect on replay",
        "These ask, wait, tune, or prepare something that a modelled call puts to use.",
    ),
    "step": (
        "Only logged: an unchecked step",
        "These may change memory. The changes are stored, but no engine can repeat the step.",
    ),
    "blind": (
        "Only logged: a blind spot",
        "After one of these, or any call newer than the table, no step can be checked.",
    ),
}


def listing(names: list[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in names), 120)


def page(calls: list[Call]) -> str:
    newest = {call.name: call.effect for call in sorted(calls, key=lambda call: call.version)}
    text = HEAD
    for effect, (title, meaning) in SECTIONS.items():
        names = sorted(name for name in newest if newest[name] == effect)
        older = sorted({call.name for call in calls if call.effect == effect != newest[call.name]})
        text += f"\n## {title}\n\n{meaning}\n\n{listing(names)}\n"
        if older:
            text += f"\nAlso the older forms, which only old binaries call, of:\n\n{listing(older)}\n"
    return text


def main() -> int:
    text = page(parse((SOURCE / "schemas/cuda_calls.txt").read_text()))
    if sys.argv[1:] != ["--check"]:
        print(text, end="")
    elif (SOURCE / "schemas/README.md").read_text() != text:
        print(f"schemas/README.md is out of date; run: {COMMAND}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
