"""Each folder of the source uses only those before it, only base/os/ uses the operating system, and no
folder grows past what a reader can take in."""

import re
import unittest
from collections import Counter
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
LAYERS = re.search(r"foreach\(folder ([^)]*)\)", (SOURCE / "CMakeLists.txt").read_text())[1].split()
INCLUDE = re.compile(r'^#include "(\w+)/[^"]*"', re.MULTILINE)
MOST_FILES = 42

# The interposer and its auditor exist only for glibc's loader.
MAY_USE_THE_SYSTEM = ("base/os/posix/", "base/os/windows/", "capture/interposer/", "capture/auditor/")
NOT_THE_PRODUCT = ("corpora/", "bench/")
OUTSIDE_INCLUDE = re.compile(r"^\s*#\s*include\s*<([^>]*)>", re.MULTILINE)
# Any header that is not listed here counts as the system's, so a new library needs a line.
PORTABLE_HEADER = re.compile(
    r"""[a-z_]+ | stdint\.h                      # the standard library
    | immintrin\.h | cpuid\.h                    # the compiler
    | \w+_generated\.h
    | (boost|CLI|flatbuffers|fmt|hip|libiberty|nlohmann|pybind11|rapidjson|toml\+\+)/.*
    | (Iex\w+|Imf\w+|libdeflate|lz4|png|xxhash|zstd)\.h""",
    re.VERBOSE,
)
LIBRARY_FILE_NAME = re.compile(r'"[\w.%]*\.(so|dll)[.\d]*"')


def upward_includes(files):
    """Nothing uses the tests. A folder that is no layer, such as include/, uses none and may be used."""
    order = {name: nth for nth, name in enumerate([*LAYERS, "tests"])}
    return [
        f"{path}: {found[0]}"
        for path, text in files.items()
        for found in INCLUDE.finditer(text)
        if order.get(found[1], -1) > order.get(path.split("/")[0], -1)
    ]


def uses_of_the_system(files):
    found = []
    for path, text in files.items():
        if path.startswith(MAY_USE_THE_SYSTEM + NOT_THE_PRODUCT):
            continue
        headers = (name for name in OUTSIDE_INCLUDE.findall(text) if not PORTABLE_HEADER.fullmatch(name))
        found += [f"{path}: <{name}>" for name in headers]
        found += [f"{path}: {name}" for name in re.findall(r'#include ("base/os/\w+/.*")', text)]
        if path != "base/os/library_names.h":
            found += [f"{path}: {name[0]}" for name in LIBRARY_FILE_NAME.finditer(text)]
    return found


def sources():
    paths = (path for layer in [*LAYERS, "include"] for path in (SOURCE / layer).rglob("*"))
    return {
        path.relative_to(SOURCE).as_posix(): path.read_text()
        for path in paths
        if path.suffix in (".h", ".c", ".cpp", ".hip", ".cu", ".cuh")
    }


class LayersTest(unittest.TestCase):
    def test_no_include_points_up(self):
        files = sources()
        self.assertIn("replay/replay.cpp", files)
        self.assertEqual(upward_includes(files), [])

    def test_one_that_does_is_found(self):
        tool = '#include "tools/diff/diff.h"'
        files = {"replay/a.cpp": f'#include "base/error.h"\n{tool}\n', "cli/b.cpp": tool}
        self.assertEqual(upward_includes(files), [f"replay/a.cpp: {tool}"])

    def test_only_base_os_uses_the_system(self):
        self.assertEqual(uses_of_the_system(sources()), [])

    def test_another_file_that_does_is_found(self):
        for use in ("<unistd.h>", "<sys/mman.h>", "<windows.h>", '"base/os/posix/wait_status.h"'):
            text = f"#include <vector>\n#include <fmt/core.h>\n#include {use}\n"
            for path in ("cli/a.cpp", "base/os/a.h", "capture/recorder/a.cpp"):
                self.assertEqual(uses_of_the_system({path: text}), [f"{path}: {use}"])
            self.assertEqual(uses_of_the_system({"base/os/posix/a.cpp": text}), [])
        self.assertEqual(uses_of_the_system({"cuda/a.cpp": 'f("liba.so.1");'}), ['cuda/a.cpp: "liba.so.1"'])

    def test_no_folder_is_crowded(self):
        counts = Counter(str(Path(path).parent) for path in sources())
        self.assertEqual({folder: count for folder, count in counts.items() if count > MOST_FILES}, {})


if __name__ == "__main__":
    unittest.main()
