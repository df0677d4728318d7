"""Changes one instruction of a PTX kernel in a small way. Each must have its own line, as nvcc gives it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

INSTRUCTION = re.compile(r"\s*\{?\s*(?:@!?%\w+\s+)?(?P<text>(?P<mnemonic>[a-z][\w.:]*)\s[^;]*;)")
INTEGER = re.compile(r"(?<=[ ,])-?\d+(?=[,;])")
FLOAT = re.compile(r"0[fF]([0-9A-Fa-f]{8})")

# By kind: what to find in a mnemonic, and what takes its place.
SUBSTITUTIONS = {
    "operation": [
        (r"^add\.", "sub."),
        (r"^sub\.", "add."),
        (r"^(mul\.lo|mul(?=\.rn)|div(?=\.rn))\.", "add."),
        (r"^min\.", "max."),
        (r"^max\.", "min."),
        (r"^(and|xor)\.", "or."),
        (r"^or\.", "and."),
        (r"^shl\.", "shr."),
        (r"^shr\.[us]", "shl.b"),
        (r"^neg\.", "abs."),
        (r"^abs\.", "neg."),
        (r"^sqrt\.", "rcp."),
        (r"^rcp\.", "sqrt."),
        (r"^mad\.lo\.", "mad.hi."),
        (r"\.bfly\.", ".up."),
        (r"^(atom\.\w+)\.add\.u", r"\1.max.u"),
    ],
    "rounding": [
        (r"\.rn(?=\.f32|\.f16\.f32)", ".rz"),
        (r"\.r[nm]i\.", ".rzi."),
        (r"\.rzi\.", ".rni."),
        (r"\.sat\.", "."),
    ],
    "bound": [
        (r"^setp\.lt", "setp.le"),
        (r"^setp\.le", "setp.lt"),
        (r"^setp\.gt", "setp.ge"),
        (r"^setp\.ge", "setp.gt"),
        (r"^setp\.eq", "setp.ne"),
        (r"^setp\.ne", "setp.eq"),
    ],
}
DROPPED = {"dropped store": r"(st\.(?!param)|sust\.|atom\.|red\.)", "dropped barrier": r"(bar|barrier)\."}
KINDS = ["operation", "constant", "rounding", "bound", *DROPPED]


@dataclass(frozen=True)
class Mutation:
    kind: str
    line: int  # In the module's text, from 1.
    old: str  # The instruction, without its guard.
    new: str

    def apply(self, ptx: str, instruction: str | None = None) -> str:
        """The mutant, or the module with another `instruction` in that place. No line moves."""
        lines = ptx.split("\n")
        lines[self.line - 1] = lines[self.line - 1].replace(self.old, instruction or self.new, 1)
        return "\n".join(lines)

    def __str__(self) -> str:
        old, new = (" ".join(text.split()) for text in (self.old, self.new))
        return f"line {self.line}: {old} " + ("is dropped" if self.kind in DROPPED else f"becomes {new}")


def body_of(ptx: str, kernel: str) -> Iterator[tuple[int, str]]:
    """The lines of a kernel, with their numbers."""
    entry = re.search(rf"\.entry\s+{re.escape(kernel)}\s*\(", ptx)
    if entry is None:
        raise ValueError(f"the PTX has no kernel {kernel}")
    depth = 0
    for number, line in enumerate(ptx[entry.start() :].split("\n"), ptx.count("\n", 0, entry.start()) + 1):
        code = line.partition("//")[0]
        yield number, code
        depth += code.count("{") - code.count("}")
        if depth == 0 and "}" in code:
            return


def other_constants(text: str) -> Iterator[str]:
    """An integer grows by one; a float by one ulp, and by a sixteenth of its binade."""
    for found in INTEGER.finditer(text):
        yield f"{text[: found.start()]}{int(found[0]) + 1}{text[found.end() :]}"
    for found in FLOAT.finditer(text):
        for step in (1, 1 << 19):
            yield f"{text[: found.start()]}0f{(int(found[1], 16) + step) % 2**32:08X}{text[found.end() :]}"


def mutations(ptx: str, kernel: str) -> Iterator[Mutation]:
    """All that there are of the kernel's own body, in the order of its lines."""
    for number, line in body_of(ptx, kernel):
        found = INSTRUCTION.match(line)
        if found is None:
            continue
        text, mnemonic = found["text"], found["mnemonic"]
        for kind, substitutions in SUBSTITUTIONS.items():
            for pattern, replacement in substitutions:
                if (changed := re.sub(pattern, replacement, mnemonic)) != mnemonic:
                    yield Mutation(kind, number, text, text.replace(mnemonic, changed, 1))
        for kind, pattern in DROPPED.items():
            if re.match(pattern, mnemonic):
                # A guard needs an instruction to stand before.
                yield Mutation(kind, number, text, "nanosleep.u32 0;")
        if not re.match(DROPPED["dropped barrier"], mnemonic):
            for changed in other_constants(text):
                yield Mutation("constant", number, text, changed)
