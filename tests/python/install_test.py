"""cmake --install, help and shell completion. ci/packages checks the packages themselves."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from support import BUILD, DENOISER, PROGRAM, SOURCE, SURFACES_PROGRAM, run, write


def test_an_installed_tree_works_after_a_move(folder):
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    prefix = Path("first").rename(folder / "moved")
    script = Path(__file__).with_name("use_package.py")
    run(sys.executable, script, prefix, SURFACES_PROGRAM, PYTHONPATH=prefix / "lib/python3/dist-packages")
    assert "_lockstep" in (prefix / "share/bash-completion/completions/lockstep").read_text()

    example = re.search(r"```cmake\n(.*?)```", (SOURCE / "docs/install.md").read_text(), re.S)[1]
    start = "cmake_minimum_required(VERSION 3.22)\nproject(user C)\nenable_testing()\n"
    write("user/CMakeLists.txt", f"{start}add_library(my_engine MODULE engine.c)\n{example}")
    write("user/engine.c", "#include <lockstep/native_engine.h>\nint version = LOCKSTEP_ENGINE_VERSION;\n")
    run("cmake", "-GNinja", "-Suser", "-Bbuilt", f"-DCMAKE_PREFIX_PATH={prefix}", f"-DTRACE={DENOISER}")
    run("cmake", "--build", "built")
    run("ctest", "--test-dir", "built", "--no-tests=error")


def all_commands(*words):
    listing = run(PROGRAM, *words, "--help").stdout.partition("Subcommands:")[2].partition("\n\n")[0]
    names = re.findall(r"^  ([a-z-]+)", listing, re.M)
    return [command for name in names for command in all_commands(*words, name)] or [words]


def test_each_command_has_an_example_that_parses():
    commands = all_commands()
    assert {("record",), ("policy", "suggest"), ("completion",)} <= set(commands)
    for command in commands:
        text = run(PROGRAM, *command, "--help").stdout
        example = shlex.split(text.partition("Example:")[2])
        assert example[: len(command) + 1] == ["lockstep", *command]
        for word in example[: example.index("--")] if "--" in example else example:
            assert not re.match("--?[a-z]", word) or re.search(
                f"[ ,]{word}[ ,]", text.partition("Example:")[0]
            )


# Each prints what its shell offers for the line in $LINE.
BASH = """
source ./script
read -ra COMP_WORDS <<<"$LINE"
[[ $LINE != *" " ]] || COMP_WORDS+=("")
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_lockstep 2>/dev/null
printf '%s\\n' "${COMPREPLY[@]}"
"""
FISH = "source script; complete -C $LINE | cut -f1"
# zsh completes only on a terminal.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -fi
zpty -w shell 'autoload compinit; compinit -uD; source ./script; : >offers; bindkey -e'
zpty -w shell 'compadd() { local -a o
  (( ${@[(I)-[ODA]]} )) || { builtin compadd -O o "$@"; print -l -- $o >>offers }
  builtin compadd "$@" }'
zpty -w shell "$LINE"$'\t\C-a\C-k''echo fini$((1 + 1))'
zpty -r shell seen '*fini2*'
cat offers
"""


@pytest.mark.parametrize("shell", ["bash", "fish", "zsh"])
def test_completion(shell, folder):
    driver = {"bash": BASH, "fish": FISH, "zsh": ZSH}[shell]
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    write("script", run(PROGRAM, "completion", shell).stdout)

    def offers(line):
        variables = {"LINE": line, "HOME": folder, "TERM": "xterm", "PATH": f"{PROGRAM.parent}:/usr/bin:/bin"}
        return set(run("timeout", "120", shell, "-c", driver, **variables).stdout.split())

    assert offers("lockstep rep") == {"replay"}
    assert offers("lockstep policy s") == {"suggest"}
    assert offers("lockstep replay run.lockstep --engine ") == {"cuda", "shim", "hip", "cpu"}
    assert offers("lockstep policy suggest --mo") == {"--mode"}
    assert offers("lockstep record --gol") == {"--goldens"}
    assert offers("lockstep completion z") == {"zsh"}
    if shell == "bash":
        assert offers("lockstep replay --engine = c") == {"cuda", "cpu"}
