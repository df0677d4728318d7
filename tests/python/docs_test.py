"""Runs every Python and C example of the manual.

A page's examples run in order, in a folder that looks like the checkout's root. One whose first line is a
comment that holds only a file's name is saved as that file, and must be put to use by what follows it:
Python, or a shell example. Other shell examples are not run. C that is no such file must at least compile.
"""

import os
import re
import sys
from pathlib import Path

import pytest
from support import BUILD, PROGRAM, SOURCE, run, write

PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S)


def run_page(page, monkeypatch):
    for name, target in {
        "build": BUILD,
        "corpora": SOURCE / "corpora",
        "include": SOURCE / "include",
    }.items():
        Path(name).symlink_to(target)
    monkeypatch.setenv("PATH", f"{PROGRAM.parent}:{os.environ['PATH']}")
    namespace = {}
    unused = []
    for language, text in examples(page):
        if file := re.match(r"(?:#|//|/\*) ([\w./-]+\.\w+)(?: \*/)?\n", text):
            assert Path(file[1]).resolve().is_relative_to(Path.cwd()), "it would be written into the checkout"
            unused.append(write(file[1], text))
        elif language == "python":
            exec(compile(text, f"an example in {page.name}", "exec"), namespace)
            unused.clear()
        elif language == "sh" and unused:
            run("bash", "-euc", text)
            unused.clear()
        elif language == "c":
            run("cc", "-c", "-Wall", "-Werror", "-Iinclude", write("example.c", text))
    assert not unused, "no example runs these"


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if {"python", "c"} & {language for language, _ in examples(page)}],
    ids=lambda page: page.name,
)
def test_examples(page, monkeypatch):
    run_page(page, monkeypatch)


@pytest.mark.parametrize(
    "text",
    [
        "```python\nassert 1 == 2\n```",
        "```python\n# never.py\n```",
        f"```python\n# fails.py\n1 / 0\n```\n```sh\n{sys.executable} fails.py\n```",
        "```c\nint missing = ;\n```",
    ],
)
def test_a_broken_example_is_noticed(text, monkeypatch):
    with pytest.raises(AssertionError):
        run_page(write("page.md", text), monkeypatch)
