"""Ports of the upscaler that store every value one ulp too high, as another vendor's GPU might."""

import re
from functools import partial
from pathlib import Path

from measure import LOCKSTEP, run

STORE = re.compile(
    r"^\s*(?P<opcode>(?:sust|st\.global|atom\.global)\S*)\s+(?P<place>.*\]), (?P<values>.*);$", re.MULTILINE
)

RULES = (
    'kernel = ["draw_scene", "dilate_motion", "reproject_history", "accumulate", "present"]',
    'kernel = "measure_luma"\nparameter_offset = 8\ntype = "u64"\nwidth = 1',
    'kernel = "adapt_exposure"\nparameter_offset = 8\ntype = "f32"\nwidth = 1',
    'kernel = "gather_features"\nparameter_offset = 32\ntype = "f16x16"\nwidth = {width}\nheight = {height}',
    'kernel = "dense_layer"\nparameter_offset = 24\ntype = "f16"',
    'kernel = "blur_bloom"\nparameter_offset = 8\ntype = "rgba16f"',
)


def nudged(kernel: str, store: re.Match[str]) -> str:
    opcode = store["opcode"]
    if opcode.startswith("sust.p"):  # It converts floats: to bytes in the frame, and else to halves.
        bits, add = 32, "f32 {}, {}, 0f3B808081" if kernel == "present" else "u32 {}, {}, 0x2000"
    elif opcode.endswith(".u32"):  # Two halves.
        bits, add = 32, "u32 {}, {}, 0x10001"
    else:
        bits = 64 if opcode.endswith("64") else 32
        add = f"u{bits} {{}}, {{}}, 1"
    values = re.findall(r"%\w+", store["values"])
    names = [f"%nudged{nth}" for nth in range(len(values))]
    adds = [
        f"mov.b{bits} {name}, {value}; add.{add.format(name, name)};"
        for name, value in zip(names, values, strict=True)
    ]
    stored = "{" + ", ".join(names) + "}" if "{" in store["values"] else names[0]
    return f"{{ .reg .b{bits} %nudged<4>; {' '.join(adds)} {opcode} {store['place']}, {stored}; }}"


def write_ports(trace: Path, folder: Path) -> None:
    module = run([LOCKSTEP, "dump", trace, "--module", "1", "--ptx", "-o", "-"]).output
    head, *entries = module.split(".visible .entry ")
    folder.mkdir()
    for entry in entries:
        kernel = entry[: entry.index("(")]
        body = STORE.sub(partial(nudged, kernel), entry)
        (folder / f"{kernel}.ptx").write_text(f"{head}.visible .entry {body}")


def policy(width: int, height: int) -> str:
    """One that the ports pass in both modes, at this size of the frame."""
    rules = [rule.format(width=width // 2, height=height // 2) for rule in RULES]
    return "".join(f"[[rule]]\n{rule}\nmin_psnr = 30\n" for rule in rules)
