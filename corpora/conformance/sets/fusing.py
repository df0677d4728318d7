"""Which products the assembler fuses into sums."""

import re
from collections.abc import Iterator
from random import Random

from case import Case
from patterns import expand
from values import BF16, F16, F32, F64, pack

# %v1 to %v6 are inputs and %p1 is a predicate. "T" is the type, and "out v" stores a result.
PRODUCT = "mul.T %v8, %v1, %v2; "
FOR_EVERY_TYPE = [
    PRODUCT + "(add|sub).T %v0, (%v8, %v3|%v3, %v8); out %v0;",
    PRODUCT + "mul.T %v9, %v3, %v4; sub.T %v0, (%v8, %v9|%v9, %v8); out %v0;",
    PRODUCT + "add.T %v0, %v8, %v3; sub.T %v7, %v4, %v8; out %v0; out %v7; (|out %v8;)",
    PRODUCT + "neg.T %v9, %v8; add.T %v0, %v9, %v3; out %v0;",
]
FOR_F32 = [
    "mul(|.rn|.ftz|.sat).T %v8, %v1, %v2; add(|.rn|.ftz|.sat).T %v0, %v8, %v3; out %v0;",
    PRODUCT + "(abs|mov).T %v9, %v8; add.T %v0, %v9, %v3; out %v0;",
    PRODUCT + "add.T %v0, %v8, %v8; add.T %v7, %v8, %v3; out %v0; out %v7;",
    PRODUCT + "@%p1 add.T %v3, %v8, %v3; out %v3;",
    "mov.T %v8, %v4; @%p1 " + PRODUCT + "add.T %v0, %v8, %v3; out %v0;",
    PRODUCT + "add.T %v1, %v1, %v4; add.T %v0, %v8, %v1; out %v0;",
    "mul.T %v1, %v1, %v2; add.T %v1, %v1, %v3; mul.T %v1, %v1, %v2; add.T %v1, %v1, %v4; out %v1;",
    PRODUCT + "(bar.sync 0;|UNUSED:) add.T %v0, %v8, %v3; out %v0;",
    PRODUCT + "(|add.T %v7, %v8, %v5; out %v7;) @%p1 bra END; add.T %v0, %v8, %v3; out %v0; END: out %v4;",
    "mov.u32 %r5, %thread; (LOOP: " + PRODUCT + "|" + PRODUCT + "LOOP:) add.T %v3, %v8, %v3; "
    "sub.s32 %r5, %r5, 16; setp.gt.s32 %p2, %r5, 0; @%p2 bra LOOP; out %v3;",
    "div.(approx|full).T %v8, %v1, (%v2|0f40E00000); sub(|.rn).T %v0, %v3, %v8; out %v0;",
    "mul.T %v8, %v1, %v2; (div.rn.T %v9, %v4, %v5|sqrt.approx.T %v9, %v4|cvt.rn.T.u32 %v9, %thread|"
    "rem.u32 %r6, %r5, 7; mov.T %v9, %r6|rem.s32 %r6, %r5, 7; mov.T %v9, %r6|@%p1 ld.global.T %v6, [%in]; "
    "mov.T %v9, %v6|membar.gl; mov.T %v9, %v6); add.T %v0, %v8, %v3; out %v0; out %v9;",
    "(mov.T %v9, 0f3FC90FDB|ld.const.T %v9, [table+4]|neg.T %v9, %v2); mul.T %v8, %v1, %v9; "
    "add.T %v7, %v8, %v5; out %v7; @%p1 bra END; add.T %v1, %v1, %v4; END: sub.T %v0, %v1, %v8; out %v0;",
    "(mul.ftz.T %v8, %v1, 0f3F800000|div.approx.ftz.T %v8, (0f3F800000|0f40400000), %v1); "
    "mul.ftz.T %v9, %v2, %v3; add.ftz.T %v0, %v8, %v9; out %v0;",
    "div.approx.ftz.T %v8, %v1, %v2; add(|.ftz).T %v0, %v8, %v3; out %v0;",
    "mov.T %v9, 0f3FC90FDB; div.(approx|full).T %v0, %v1, %v9; out %v0;",
    "rcp.approx(|.ftz).T %v8, %v1; mul.T %v9, %v2, %v3; add.T %v0, %v8, %v9; out %v0;",
]
TYPES = {"f32": ("f", F32), "f64": ("d", F64), "f16": ("h", F16), "f16x2": ("x", F16), "bf16x2": ("y", BF16)}
TYPES |= {"bf16": ("b", BF16)}


def random_program(random: Random) -> str:
    """Products and sums that read each other. No operation comes twice on the same operands."""
    values, products, unread = list(range(1, 7)), list[int](), set[int]()
    seen = set[tuple[bool, int, int]]()
    text = ""
    for result in range(10, 10 + random.randint(4, 12)):
        opcode = random.choice(["mul"] * 4 + ["add"] * 3 + ["sub"] * 2)
        share = 0.15 if opcode == "mul" else 0.7
        a, b = (random.choice(products if products and random.random() < share else values) for _ in "ab")
        if a == b or (opcode == "mul", min(a, b), max(a, b)) in seen:
            continue
        seen.add((opcode == "mul", min(a, b), max(a, b)))
        text += f"{opcode}.T %v{result}, %v{a}, %v{b}; "
        if opcode == "mul" and random.randrange(8) == 0:
            text += f"neg.T %v{result}, %v{result}; "
        values.append(result)
        products += [result] * (opcode == "mul")
        unread = unread - {a, b} | {result}
    return text + " ".join(f"out %v{value};" for value in sorted(unread))


def case_of(text: str, kind: str, data: bytes, threads: int) -> Case:
    letter, element = TYPES[kind]
    size = element.bits // 8 * (2 if kind.endswith("x2") else 1)
    loads = "".join(f"ld.global.b{8 * size} %v{n}, [%in+{8 * (n - 1)}]; " for n in range(1, 7))
    stores = text.count("out ")
    for place in range(stores):
        text = text.replace("out ", f"st.global.b{8 * size} [%out+{place * size}], ", 1)
    body = f"{loads}and.b32 %r5, %thread, 1; setp.ne.u32 %p1, %r5, 0;\n{text}"
    declarations = ".const .f32 table[2] = {1.7, 1.3};" if "table" in text else ""
    name = " ".join([kind, *re.findall(r"([a-z.]+)\.T", text)])
    body = body.replace(".T", f".{kind}").replace("%v", f"%{letter}")
    return Case(
        name,
        body,
        threads,
        data,
        max(stores, 1) * size,
        declarations=declarations,
        block=64,
        target="sm_90" if element == BF16 else "sm_89",
    )


def cases(random: Random, scale: int) -> Iterator[Case]:
    threads = 64 * min(scale, 2)
    for kind, (_, element) in TYPES.items():
        count = threads * 6 * 64 // element.bits
        data = pack(
            element.bits // 8, [element.between(random, element.bias - 1, element.bias) for _ in range(count)]
        )
        patterns = FOR_EVERY_TYPE + (FOR_F32 if kind == "f32" else [])
        texts = [text for pattern in patterns for text in expand(pattern)]
        texts += [random_program(random) for _ in range((60 if kind == "f32" else 10) * scale)]
        yield from (case_of(text, kind, data, threads) for text in texts)
