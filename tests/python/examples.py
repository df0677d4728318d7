"""Runs a page's examples in order, in a folder that looks like the checkout's root.

An example whose first line is a comment that holds only a file's name is saved as that file, and a later
one must run. Python is run, and must print the `output` after it. Other C must compile. In a `console`
example, each line after `$ ` is a command, which must print what follows it. `sh` examples are not run:
they need a GPU, or files of the reader's.
"""

import contextlib
import io
import os
import re
import subprocess
from pathlib import Path

import pytest
from support import BUILD, PROGRAM, SOURCE, run, write


def examples(page: Path) -> list[tuple[str, str]]:
    """The language and the text of each."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)


def matches(shown: str, printed: str) -> bool:
    """A line of `...` stands for any lines. Sizes in KiB vary with zstd and the compiler."""
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else re.escape(re.sub(r"[\d.]+ KiB", "KiB", line)) + r"\n"
        for line in shown.splitlines()
    )
    return re.fullmatch(pattern, re.sub(r"[\d.]+ KiB", "KiB", printed)) is not None


def run_console(text: str, monkeypatch: pytest.MonkeyPatch) -> None:
    status = 0
    for entry in re.split(r"^\$ ", text, flags=re.M)[1:]:
        command, _, shown = entry.partition("\n")
        if command.startswith("cd "):
            monkeypatch.chdir(command.removeprefix("cd "))
            continue
        # The first part hands on `$?`.
        script = f"(exit {status}); {command}"
        done = subprocess.run(
            ["bash", "-c", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
        )
        status = done.returncode
        assert matches(shown, done.stdout), f"$ {command}\n{done.stdout}"
        assert status == (1 if shown.startswith("MISMATCH") else 0), f"$ {command}\n{done.stdout}"


def run_page(page: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    Path("build").symlink_to(BUILD)
    for name in ("corpora", "include"):
        Path(name).symlink_to(SOURCE / name)
    monkeypatch.setenv("PATH", f"{PROGRAM.parent}:{os.environ['PATH']}")
    namespace: dict[str, object] = {}
    unused = []
    for language, text in examples(page):
        if file := re.match(r"(?:#|//|/\*) ([\w./-]+\.\w+)(?: \*/)?\n", text):
            assert Path(file[1]).resolve().is_relative_to(Path.cwd()), "it would be written into the checkout"
            unused.append(write(file[1], text))
        elif language == "python":
            with contextlib.redirect_stdout(printed := io.StringIO()):
                exec(compile(text, f"an example in {page.name}", "exec"), namespace)
            unused.clear()
        elif language == "output":
            assert matches(text, printed.getvalue()), printed.getvalue()
        elif language == "console":
            run_console(text, monkeypatch)
            unused.clear()
        elif language == "c":
            run("cc", "-c", "-Wall", "-Werror", "-Iinclude", write("example.c", text))
    assert not unused, "no example runs these"
