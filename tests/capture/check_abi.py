"""Holds cuda/abi.h and the call table against the CUDA SDK, by compiling one list of facts with each.

Usage: check_abi.py COMPILER SOURCE_FOLDER SDK_FOLDER
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

SKIPPED = 77
PROGRAM = """
#include <cstddef>
#include <cstdio>
#include <type_traits>
template <class T> void show_type() {
  using Target = std::remove_pointer_t<T>;
  std::printf(" %s%zu", std::is_pointer_v<T> ? "*" : "", sizeof(T));
  if constexpr (requires { sizeof(Target) * std::is_object_v<Target>; }) std::printf("/%zu", sizeof(Target));
}
template <class R, class... P> void show_call(const char* name, R (*)(P...)) {
  std::printf("%s", name);
  (show_type<P>(), ...);
  std::puts("");
}
#define SHOW(...) std::printf("%s %llu\\n", #__VA_ARGS__, (unsigned long long)(__VA_ARGS__));
"""


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def fields(body: str) -> list[str]:
    """The members of a struct, those of the structs inside it too, as offsetof takes them."""
    scopes: list[list[str]] = [[]]
    for token in re.findall(r"\{|\} \w+|\};|\w+(?=(?:\[\d+\])?[,;])", body):
        if token == "{":
            scopes.append([])
        elif token.startswith("}"):
            inner = scopes.pop()
            scopes[-1] += [member if token == "};" else f"{token[2:]}.{member}" for member in inner]
        else:
            scopes[-1].append(token)
    return scopes[0]


def facts(header: str) -> list[str]:
    header = re.sub(r"//.*", "", header)
    found = re.findall(r"\b(CU(?:DA)?_[A-Z0-9_]+) =", header)
    aliases = re.findall(r"using (\w+) =", header)
    found = [name for name in found if name not in aliases]
    found += [f"sizeof({name})" for name in aliases + re.findall(r"enum (\w+)", header)]
    for name, body in re.findall(r"^(?:struct|union) (?:\S+ )?(\w+) \{(.*?)^\};", header, re.S | re.M):
        found += [f"sizeof({name})", f"alignof({name})"]
        found += [f"offsetof({name}, {member})" for member in fields(body)]
    return found


def run(compiler: str, include: Path, head: str, statements: list[str]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "facts.cpp"), Path(folder, "facts")
        source.write_text(head + PROGRAM + "int main() {\n" + "\n".join(statements) + "\n}\n")
        output(compiler, "-std=c++20", "-w", f"-I{include}", source, "-o", program)
        return output(program).splitlines()


def main() -> int:
    compiler, source, sdk = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    header = sdk / "include/cuda.h"
    if not header.exists() or not re.search(r"#define CUDA_VERSION 13\d\d\d", header.read_text()):
        print("skipped: no CUDA 13 SDK")
        return SKIPPED

    headers = sorted(source.glob("cuda/abi*.h"))
    ours = [f"SHOW({fact})" for fact in facts("".join(map(Path.read_text, headers)))]
    theirs = list(ours)
    symbols: set[str] = set()
    for line in (source / "schemas/cuda_calls.txt").read_text().splitlines():
        if not line.startswith("cu"):
            continue
        symbol, version, variant, _, _, arguments = line.partition(" -> ")[0].split(maxsplit=5)
        symbols |= {symbol, f"{symbol}_{variant}"}
        if arguments.startswith("("):
            name = re.sub(r"_v\d$", "", symbol)
            ours.append(f'show_call("{symbol}", (CUresult(*){arguments}) nullptr);')
            theirs.append(f'show_call("{symbol}", PFN_{name}_v{version}{{}});')

    includes = "".join(f'#include "cuda/{each.name}"\n' for each in headers)
    got = run(compiler, source, includes + "using namespace lockstep::cuda;\n", ours)
    internal = "#define __CUDA_API_VERSION_INTERNAL\n#include <cudaTypedefs.h>\n"
    expected = run(compiler, sdk / "include", internal, theirs)
    faults = [f"ours: {a}; the SDK's: {b}" for a, b in zip(got, expected, strict=True) if a != b]

    stub = sdk / "lib64/stubs/libcuda.so"
    if stub.exists() and "#define CUDA_VERSION 13000" in header.read_text():
        exported = re.findall(r" (cu\w+)", output("nm", "-D", "--defined-only", stub))
        faults += [f"the table lacks {symbol}" for symbol in exported if symbol not in symbols]
    print("\n".join(faults) or f"{len(got)} facts agree")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
