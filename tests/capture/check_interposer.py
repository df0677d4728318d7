"""The interposer exports only the call table, its entry for NVTX and its mark, and needs only libc.

Usage: check_interposer.py SOURCE_FOLDER LIBRARY
"""

import re
import subprocess
import sys
from pathlib import Path

C_LIBRARY = re.compile(r"(libc|libm|libdl|libpthread|librt|ld-linux.*)\.so\.\d")


def output(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def main() -> int:
    source, library = sys.argv[1:]
    table = {"InitializeInjectionNvtx2", "lockstep_interposer"}
    for line in Path(source, "schemas/cuda_calls.txt").read_text().splitlines():
        if line.startswith("cu"):
            symbol, _, variant = line.split()[:3]
            table |= {symbol} if variant == "-" else {symbol, f"{symbol}_{variant}"}
    exported = {line.split()[-1] for line in output("nm", "-D", "--defined-only", library).splitlines()}
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "-d", library))

    faults = [f"exports {symbol}" for symbol in sorted(exported - table)]
    faults += [f"lacks {symbol}" for symbol in sorted(table - exported)]
    faults += [f"needs {name}" for name in needed if not C_LIBRARY.fullmatch(name)]
    print("\n".join(faults) or f"{len(exported)} exports; needs {', '.join(needed)}")
    return 1 if faults or not needed else 0


if __name__ == "__main__":
    sys.exit(main())
