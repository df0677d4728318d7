"""Turns the table of CUDA calls into C++. Usage: generate_cuda_calls.py TABLE OUTPUT_FOLDER"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

BANNER = "// Generated from schemas/cuda_calls.txt.\n"
LINE = re.compile(r"(cu\w+) +(\d+) +(ptds|ptsz|-) +(modelled|none|step|blind) +(\w+|-) +(\(.*\)|[iw]+|-)")
CPU_PARAMETERS: dict[str, list[str]] = {"plain": [], "state": ["State&"], "context": ["State&", "CUcontext"]}
# The types that fill a 64-bit argument, besides pointers. The upper half of any other is undefined.
WIDE = re.compile(
    r".*\*|size_t|uint64_t|unsigned long long|CU(deviceptr|context|module|library|function|kernel|array"
    r"|stream|event|texObject|surfObject|hostFn|memGenericAllocationHandle|mipmappedArray|memoryPool"
    r"|externalMemory|externalSemaphore|graph|graphNode|graphExec|userObject|linkState|streamCallback)"
)


@dataclass
class Call:
    symbol: str
    version: int
    variant: str
    effect: str
    cpu: str
    types: list[str] | None
    shape: str
    shared_hook: str
    member: str = ""
    hook: str = ""

    @property
    def name(self) -> str:
        return re.sub(r"_v\d$", "", self.symbol)

    @property
    def exports(self) -> list[str]:
        return [self.symbol, f"{self.symbol}_{self.variant}"] if self.variant else [self.symbol]

    @property
    def parameters(self) -> str:
        return ", ".join(f"{each} a{i}" for i, each in enumerate(self.types or [], 1))

    def arguments(self, of_type: str = "") -> list[str]:
        return [f"a{i}" for i, each in enumerate(self.types or [], 1) if of_type in ("", each)]


def parse_line(line: str) -> Call:
    row, _, shared_hook = line.partition(" -> ")
    match = LINE.fullmatch(row)
    if match is None:
        raise ValueError(f"not a call: {line}")
    symbol, version, variant, effect, cpu, arguments = match.groups()
    types, shape = None, arguments.strip("-")
    if arguments.startswith("("):
        types = [each for each in arguments[1:-1].split(", ") if each]
        shape = "".join("w" if WIDE.fullmatch(each) else "i" for each in types)
    elif effect == "modelled" or cpu != "-":
        raise ValueError(f"{symbol} needs its parameter types")
    return Call(symbol, int(version), variant.strip("-"), effect, cpu.strip("-"), types, shape, shared_hook)


def parse(table: str) -> list[Call]:
    calls = [parse_line(line) for line in table.splitlines() if line and not line.startswith("#")]
    typed = sorted((call for call in calls if call.types is not None), key=lambda call: call.version)
    newest = {call.name: call for call in typed}
    for call in typed:
        older = call.symbol if call.symbol != call.name else f"{call.symbol}_v1"
        call.member = call.name if newest[call.name] is call else older
        call.hook = call.name if newest[call.name].types == call.types else older
    return calls


def driver_header(calls: list[Call]) -> str:
    typed = [call for call in calls if call.types is not None]
    members = "".join(f"  CUresult (*{c.member})({', '.join(c.types or [])}) = nullptr;\n" for c in typed)
    listed = "".join(f"  X({call.member}, {call.symbol}) \\\n" for call in typed)
    return f"""{BANNER}#pragma once

#include "cuda/abi.h"
#include "cuda/abi_graph.h"
#include "cuda/abi_memory.h"

/// Calls X(member, symbol) for each member of Driver.
#define LOCKSTEP_CUDA_DRIVER_CALLS(X) \\
{listed}
namespace lockstep::cuda {{

/// A driver's functions, under the names that programs write: cuMemAlloc is the symbol cuMemAlloc_v2.
/// One that the driver lacks is null.
struct Driver {{
{members}
  /// `find` takes a symbol's name and returns its address, or null.
  template <class Find>
  static Driver load(const Find& find) {{
    Driver driver;
#define LOCKSTEP_LOAD(member, symbol) driver.member = reinterpret_cast<decltype(member)>(find(#symbol));
    LOCKSTEP_CUDA_DRIVER_CALLS(LOCKSTEP_LOAD)
#undef LOCKSTEP_LOAD
    return driver;
  }}
}};

}}  // namespace lockstep::cuda
"""


def call_list(calls: list[Call]) -> str:
    lines = []
    for call in calls:
        for symbol in call.exports:
            per_thread = str(symbol != call.symbol).lower()
            lines.append(
                f'{{"{symbol}", "{call.name}", {call.version}, {per_thread}, '
                f'Effect::{call.effect}, "{call.shape}"}},\n'
            )
    return BANNER + "".join(lines)


def export_list(calls: list[Call]) -> str:
    lines: list[str] = []
    for call in calls:
        for symbol in call.exports:
            if call.effect == "modelled":
                arguments = ", ".join(call.arguments())
                hook = re.sub(r"\b\d+", r"a\g<0>", call.shared_hook) or f"{call.hook}({arguments})"
                hook = hook.replace("(", "(call, ").replace(", )", ")")
                lines.append(f"HOOKED({len(lines)}, {symbol}, ({call.parameters}), {hook}, {arguments})\n")
            else:
                lines.append(f"FORWARDED({len(lines)}, {symbol})\n")
    return BANNER + "".join(lines)


def hook_list(calls: list[Call]) -> str:
    return BANNER + "".join(
        f"void {call.hook}({', '.join(['Call&', *(call.types or [])])});\n"
        for call in calls
        if call.effect == "modelled" and call.hook == call.member and not call.shared_hook
    )


def cpu_declarations(calls: list[Call]) -> str:
    types = {call.hook: CPU_PARAMETERS[call.cpu] + (call.types or []) for call in calls if call.cpu}
    return BANNER + "".join(f"void {name}({', '.join(each)});\n" for name, each in types.items())


def cpu_exports(call: Call) -> str:
    frame = ["*state", f"state->usable_context({''.join(call.arguments('CUstream'))})"]
    frame = frame[: len(CPU_PARAMETERS[call.cpu])]
    checks = "".join(f"require_device({device}); " for device in call.arguments("CUdevice"))
    body = f"{checks}libcuda::{call.hook}({', '.join(frame + call.arguments())});"
    if frame:
        body = f"const Locked state; {body}"
    text = f"LOCKSTEP_EXPORT {call.symbol}({call.parameters}) {{ return guarded([&] {{ {body} }}); }}\n"
    for twin in call.exports[1:]:
        text += f'LOCKSTEP_EXPORT {twin}({call.parameters}) __attribute__((alias("{call.symbol}")));\n'
    return text


def main() -> None:
    table, folder = map(Path, sys.argv[1:])
    calls = parse(table.read_text())
    for name, text in {
        "cuda/driver.h": driver_header(calls),
        "cuda/calls.inc": call_list(calls),
        "capture/exports.inc": export_list(calls),
        "capture/hooks.inc": hook_list(calls),
        "cpu_driver/calls.inc": cpu_declarations(calls),
        "cpu_driver/exports.inc": BANNER + "".join(cpu_exports(call) for call in calls if call.cpu),
    }.items():
        path = folder / name
        # An untouched file spares its users a rebuild.
        if not path.exists() or path.read_text() != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


if __name__ == "__main__":
    main()
