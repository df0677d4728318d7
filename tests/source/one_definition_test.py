"""No two files define a type or an inline function of one name in one namespace.

The linker would silently keep one definition's code for both, and no sanitizer sees that. This reads the
sources as clang-format lays them out: what belongs to a namespace starts in the first column.
"""

import re
import unittest
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
OPENING = re.compile(r"namespace ?([\w:]*) \{$")
TYPE = re.compile(r"(?:struct|class|union|enum(?: class)?) (?:alignas\S+ )?([\w:]+)(?: final)? [:{]")
FUNCTION = re.compile(r"(?:inline|constexpr) [^=(]*?\b(\w+\(.*)")


def definitions(text):
    """The qualified names of those that other files can see."""
    scopes = []
    for line in text.splitlines():
        if opening := OPENING.match(line):
            scopes.append(opening[1])
        elif line.startswith("}  // namespace"):
            scopes.pop()
        elif (found := TYPE.match(line) or FUNCTION.match(line)) and all(scopes):
            yield "::".join([*scopes, found[1].partition(" {")[0]])


def clashes(files):
    """Outside a namespace, a name is of one program or library, so only those of one folder can meet."""
    places = defaultdict(set)
    for path, text in files.items():
        for name in definitions(text):
            places[name, "::" in name or Path(path).parent].add(path)
    return {name: sorted(paths) for (name, _), paths in places.items() if len(paths) > 1}


class OneDefinitionTest(unittest.TestCase):
    def test_the_sources(self):
        folders = [path for path in SOURCE.iterdir() if (path / "CMakeLists.txt").exists()]
        paths = [path for folder in folders for kind in ("*.h", "*.cpp") for path in folder.rglob(kind)]
        self.assertGreater(len(paths), 500)
        files = {str(path.relative_to(SOURCE)): path.read_text() for path in paths}
        for other_system in ("base/os/posix/", "base/os/windows/"):
            built = {path: text for path, text in files.items() if not path.startswith(other_system)}
            self.assertEqual(clashes(built), {})

    def test_a_clash_is_found(self):
        def within(name, body):
            return f"namespace {name} {{\n{body}\n}}  // namespace {name}\n"

        for body, name in (("struct Sums {\n};", "Sums"), ("inline int f(int x) { return 1; }", "f(int x)")):
            first = {"a/a.h": within("x::y", body)}
            self.assertEqual(
                clashes(first | {"b/b.cpp": within("x", within("y", body))}),
                {f"x::y::{name}": ["a/a.h", "b/b.cpp"]},
            )
            self.assertEqual(clashes(first | {"b/b.cpp": within("x::z", body)}), {})
            self.assertEqual(clashes(first | {"b/b.cpp": within("x::y", "struct Sums;")}), {})
            self.assertEqual(
                clashes(first | {"b/b.cpp": within("x::y", f"namespace {{\n{body}\n}}  // namespace")}), {}
            )


if __name__ == "__main__":
    unittest.main()
