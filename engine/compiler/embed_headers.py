#!/usr/bin/env python3
"""Writes headers as the items of a C++ list of names and texts: embed_headers.py OUTPUT HEADER..."""

import sys
from pathlib import Path


def main(output: Path, headers: list[Path]) -> None:
    items = (f'{{"lockstep/{header.name}", R"header({header.read_text()})header"}},\n' for header in headers)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text("".join(items))


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
