#!/usr/bin/env python3
"""Puts the constants of cuda/fingerprint/page_kernels.py before page_kernels.hip: embed_kernels.py FOLDER.

Writes the whole source to page_kernels.hip in FOLDER, and as a C++ constant to page_kernels.inc.
"""

import runpy
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
SIZES = ("PAGE", "STRIPE", "STRIPES", "BLOCK", "BLOCKS", "PAIRS", "THREADS")
OFFSETS = ("SCRAMBLE_KEYS", "LAST_STRIPE_KEYS", "LOW_KEYS", "HIGH_KEYS", "INITIAL_VALUES")


def main(folder: Path) -> None:
    xxh3 = runpy.run_path(str(HERE.parent.parent / "cuda/fingerprint/page_kernels.py"))
    words = {
        "SCRAMBLE_PRIME": xxh3["PRIME32"][0],
        "AVALANCHE": xxh3["AVALANCHE"],
        "LOW_START": xxh3["PAGE"] * xxh3["PRIME64"][0] & xxh3["MASK"],
        "HIGH_START": ~(xxh3["PAGE"] * xxh3["PRIME64"][1]) & xxh3["MASK"],
    }
    lines = [f"constexpr unsigned {name} = {xxh3[name]};" for name in SIZES + OFFSETS]
    lines += [f"constexpr unsigned long long {name} = {word:#x};" for name, word in words.items()]
    lines += [f"__device__ const unsigned long long KEYS[] = {{{', '.join(map(hex, xxh3['KEYS']))}}};"]
    source = "\n".join([*lines, (HERE / "page_kernels.hip").read_text()])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "page_kernels.hip").write_text(source)
    (folder / "page_kernels.inc").write_text(
        f"constexpr unsigned threads_per_block = {xxh3['THREADS']};\n"
        f'constexpr std::string_view kernel_source = R"hip({source})hip";\n'
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
