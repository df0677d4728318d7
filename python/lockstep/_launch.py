"""Launches and the memory that they name, as both a trace and a Python kernel see them."""

from __future__ import annotations

import json
import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from ._elements import storage

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from ._elements import Array

Shape = int | Sequence[int]
_WORD = 8


@dataclass(frozen=True)
class Resource:
    """An allocation, an array or a module's variable. `address` is the recorded one; an array has none."""

    id: int
    kind: Literal["buffer", "array", "variable"]
    size: int
    address: int
    name: str


@dataclass(frozen=True)
class Layout:
    """Pixels of interleaved channels. `pitch` is the bytes from one row to the next."""

    element: str
    channels: int
    width: int
    height: int
    depth: int
    pitch: int

    def view(self, memory: bytearray, offset: int = 0) -> Array:
        """Of shape (depth, height, width, channels), without a depth, height or channel count of 1."""
        import numpy as np

        dtype = storage(self.element)
        channels = 1 if self.element == "unorm10" else self.channels  # One word holds all four.
        axes = [(self.width, channels * dtype.itemsize)]
        if self.height > 1 or self.depth > 1:
            axes.insert(0, (self.height, self.pitch))
        if self.depth > 1:
            axes.insert(0, (self.depth, self.height * self.pitch))
        if channels > 1:
            axes.append((channels, dtype.itemsize))
        shape, strides = zip(*axes, strict=True)
        return np.ndarray(shape, dtype, memory, offset, strides)

    @property
    def size(self) -> int:
        """In bytes, up to the end of the last pixel."""
        pixel = 4 if self.element == "unorm10" else storage(self.element).itemsize * self.channels
        return (self.height * self.depth - 1) * self.pitch + self.width * pixel


@dataclass(frozen=True)
class Pointer:
    """A byte of a resource. `layout` is what lies there, if that is known."""

    resource: Resource
    offset: int = 0
    layout: Layout | None = None


def parse_pointer(text: str) -> Pointer | None:
    fields = json.loads(text)
    if fields is None:
        return None
    layout = fields["layout"]
    return Pointer(Resource(**fields["resource"]), fields["offset"], layout and Layout(**layout))


def typed_view(
    pointer: Pointer,
    dtype: DTypeLike,
    shape: Shape | None,
    fetch: Callable[[int], tuple[bytearray, int]],
) -> Array:
    """What `pointer` points to, by its layout unless a type or a shape is given.

    `fetch` is told how many bytes are needed, and returns memory and the offset at which they start in it.
    """
    import numpy as np

    layout = pointer.layout
    if layout is not None and dtype is None and shape is None:
        return layout.view(*fetch(layout.size))
    if dtype is None:
        dtype = layout.element if layout else "u8"
    element = storage(dtype)
    left = pointer.resource.size - pointer.offset
    sides = [-1] if shape is None else list(shape) if isinstance(shape, Sequence) else [shape]
    if sides.count(-1) == 1 and 0 not in sides:
        sides[sides.index(-1)] = left // (element.itemsize * -math.prod(sides))
    size = math.prod(sides) * element.itemsize
    if min(sides, default=0) < 0 or size > left:
        raise ValueError(
            f"{tuple(sides)} of {element} does not fit the {left} bytes "
            f"from byte {pointer.offset} of {pointer.resource.kind} {pointer.resource.id}"
        )
    return np.ndarray(sides, element, *fetch(size))


@dataclass(frozen=True)
class Parameter:
    """One of a kernel's parameters. A trace knows its size, but not its type."""

    offset: int
    data: bytes

    def value(self, dtype: DTypeLike) -> Any:  # noqa: ANN401
        """As a NumPy scalar of a type of just its size, which may be a structured one."""
        import numpy as np

        element = storage(dtype)
        if element.itemsize != len(self.data):
            raise ValueError(
                f"the parameter has {len(self.data)} bytes, and {element} has {element.itemsize}"
            )
        return np.frombuffer(self.data, element)[0]

    def __int__(self) -> int:
        """Its bits, unsigned."""
        return int.from_bytes(self.data, "little")


@dataclass(frozen=True)
class Launch:
    """`kernel` is the mangled name, and `data` the whole parameter block."""

    kernel: str
    demangled: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    shared_bytes: int
    data: bytes
    parameters: tuple[Parameter, ...]
    _locate: Callable[[int], Pointer | None] = field(repr=False, compare=False)

    def unpack(self, format: str) -> tuple[Any, ...]:
        """The start of the parameter block, by a format of the struct module."""
        return struct.unpack_from(format, self.data)

    def pointer(self, parameter: int | None = None, *, offset: int | None = None) -> Pointer:
        """What a parameter, or the word at a byte of the parameter block, points to or is a handle of."""
        if parameter is not None and offset is None:
            if len(self.parameters[parameter].data) != _WORD:
                raise ValueError(
                    f"parameter {parameter} is no pointer; for a field of a struct, give offset="
                )
            offset = self.parameters[parameter].offset
        elif parameter is not None or offset is None:
            raise TypeError("give either a parameter's index or offset=")
        if not 0 <= offset <= len(self.data) - _WORD:
            raise ValueError(
                f"the parameter block has {len(self.data)} bytes, so no pointer at byte {offset}"
            )
        found = self._locate(self._word(offset))
        if found is None:
            raise ValueError(f"the word at byte {offset} of the parameters names no resource")
        return found

    @cached_property
    def pointers(self) -> dict[int, Pointer]:
        """Every word of the parameter block that equals an address or a handle, by its byte offset."""
        found = {at: self._locate(self._word(at)) for at in range(0, len(self.data) - _WORD + 1, 4)}
        return {at: pointer for at, pointer in found.items() if pointer is not None}

    def _word(self, offset: int) -> int:
        return int.from_bytes(self.data[offset : offset + _WORD], "little")


def launch_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """From the library's JSON to Launch's arguments."""
    data = bytes.fromhex(fields["data"])
    return fields | {
        "grid": tuple(fields["grid"]),
        "block": tuple(fields["block"]),
        "data": data,
        "parameters": tuple(Parameter(at, data[at : at + size]) for at, size in fields["parameters"]),
    }
