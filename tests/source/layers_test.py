"""Each folder of the source uses only those before it, and none grows past what a reader can take in."""

import re
import unittest
from collections import Counter
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
LAYERS = re.search(r"foreach\(folder ([^)]*)\)", (SOURCE / "CMakeLists.txt").read_text())[1].split()
INCLUDE = re.compile(r'^#include "(\w+)/[^"]*"', re.MULTILINE)
MOST_FILES = 42


def upward_includes(files):
    """Nothing uses the tests. A folder that is no layer, such as include/, uses none and may be used."""
    order = {name: nth for nth, name in enumerate([*LAYERS, "tests"])}
    return [
        f"{path}: {found[0]}"
        for path, text in files.items()
        for found in INCLUDE.finditer(text)
        if order.get(found[1], -1) > order.get(path.split("/")[0], -1)
    ]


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

    def test_no_folder_is_crowded(self):
        counts = Counter(str(Path(path).parent) for path in sources())
        self.assertEqual({folder: count for folder, count in counts.items() if count > MOST_FILES}, {})


if __name__ == "__main__":
    unittest.main()
