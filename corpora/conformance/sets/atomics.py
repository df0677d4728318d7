"""Every atomic operation on every type, in global, shared and generic memory."""

from collections.abc import Iterator
from itertools import product
from random import Random

from case import Case
from values import EDGES, F16, F32, F64, Float, Integer, pack

GOLDENS = "hashes"

INTEGERS = {
    "add": ["u32", "s32", "u64"],
    "min": ["u32", "s32", "u64", "s64"],
    "max": ["u32", "s32", "u64", "s64"],
    "inc": ["u32"],
    "dec": ["u32"],
    "cas": ["b16", "b32", "b64"],
} | {operation: ["b32", "b64"] for operation in ("and", "or", "xor", "exch")}
# Each form, its size in bits, and what it holds.
FORMS: list[tuple[str, int, Float | Integer]] = [
    (f"{operation}.{kind}", int(kind[1:]), Integer(int(kind[1:])))
    for operation in INTEGERS
    for kind in INTEGERS[operation]
]
FORMS += [
    ("add.noftz.f16", 16, F16),
    ("add.noftz.f16x2", 32, F16),
    ("add.f32", 32, F32),
    ("add.f64", 64, F64),
]


def operands(random: Random, threads: int, element: Float | Integer) -> bytes:
    """For each thread, three values of eight bytes. The first two go through all pairs of edges."""
    values = []
    for thread in range(threads):
        for edge in (thread % EDGES, thread // EDGES, EDGES):
            first = element.edge(edge) if thread < EDGES * EDGES and edge < EDGES else element.awkward(random)
            values += [first] + [element.awkward(random) for _ in range(64 // element.bits - 1)]
    return pack(element.bits // 8, values)


def cases(random: Random, scale: int) -> Iterator[Case]:
    threads = 1024 * scale
    inputs = {
        element: operands(random, threads, element) for element in dict.fromkeys(form[2] for form in FORMS)
    }
    places = {
        ".global": "mov.u64 %l9, %out;",
        ".shared": ".shared .b64 room[128]; mov.u64 %l9, room; mad.wide.u32 %l9, %thread, 8, %l9;",
        "": ".shared .b64 room[128]; cvta.shared.u64 %l9, room; mad.wide.u32 %l9, %thread, 8, %l9; "
        "and.b32 %r9, %block, 1; setp.eq.u32 %p0, %r9, 0; @%p0 mov.u64 %l9, %out;",
    }
    for (form, bits, element), (space, place) in product(FORMS, places.items()):
        r = {16: "%h", 32: "%r", 64: "%l"}[bits]
        body = f"""{place}
ld.b{bits} {r}0, [%in]; ld.b{bits} {r}1, [%in+8]; ld.b{bits} {r}2, [%in+16]; st{space}.b{bits} [%l9], {r}0;
atom{space}.{form} {r}3, [%l9], {r}1{f", {r}2" if "cas" in form else ""};
ld{space}.b{bits} {r}4, [%l9]; st.b{bits} [%out], {r}4; st.b{bits} [%out+8], {r}3;"""
        yield Case(f"atom{space}.{form}", body, threads, inputs[element], 16)
