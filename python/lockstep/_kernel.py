"""What a Python kernel is given."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ._launch import Launch, Pointer, Resource, Shape, parse_pointer, typed_view

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from ._elements import Array

# Asks the program: a question, a number, an offset, and bytes to read or to fill.
Ask = Callable[[str, int, int, bytearray], str]
_PAGE = 65536


class Memory:
    """Copies of the engine's resources for one launch. Views of one resource share its copy."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._copies: dict[int, tuple[bytearray, bytes]] = {}
        self._views: list[Array] = []

    def locate(self, word: int) -> Pointer | None:
        return parse_pointer(self._ask("locate", word, 0, bytearray()))

    def variable(self, name: str) -> Pointer | None:
        return parse_pointer(self._ask("variable", 0, 0, bytearray(name.encode())))

    def view(self, pointer: Pointer, dtype: DTypeLike, shape: Shape | None) -> Array:
        view = typed_view(pointer, dtype, shape, lambda _: (self._copy_of(pointer.resource), pointer.offset))
        self._views.append(view)
        return view

    def _copy_of(self, resource: Resource) -> bytearray:
        if resource.id not in self._copies:
            copy = bytearray(resource.size)
            self._ask("read", resource.id, 0, copy)
            self._copies[resource.id] = copy, bytes(copy)
        return self._copies[resource.id][0]

    def write_back(self) -> None:
        """Ends the launch. A write to a view that was kept would be lost, so it raises."""
        for view in self._views:
            view.flags.writeable = False
        for resource, (copy, original) in self._copies.items():
            for start in range(0, len(original), _PAGE):
                page = copy[start : start + _PAGE]
                if page != original[start : start + _PAGE]:
                    self._ask("write", resource, start, page)


@dataclass(frozen=True)
class NativeLaunch(Launch):
    """A launch that a Python kernel carries out. What it writes to its views is the launch's result.

    Arrays and textures bring their type and shape. Buffers are bytes up to their end, unless `dtype` and
    `shape` say more. Addresses, in parameters and in memory, are the engine's.
    """

    _memory: Memory = field(repr=False, compare=False)

    def view(
        self,
        parameter: int | None = None,
        dtype: DTypeLike = None,
        shape: Shape | None = None,
        *,
        offset: int | None = None,
    ) -> Array:
        """What a parameter, or the word at byte `offset` of the parameter block, points to."""
        return self._memory.view(self.pointer(parameter, offset=offset), dtype, shape)

    def at(self, address: int, dtype: DTypeLike = None, shape: Shape | None = None) -> Array:
        """What an address or a handle names, such as one that was read from memory."""
        pointer = self._locate(int(address))
        if pointer is None:
            raise ValueError(f"{int(address):#x} names no resource")
        return self._memory.view(pointer, dtype, shape)

    def variable(self, name: str, dtype: DTypeLike = None, shape: Shape | None = None) -> Array:
        """A variable of the recorded kernel's module."""
        pointer = self._memory.variable(name)
        if pointer is None:
            raise ValueError(f"the module of {self.demangled} has no variable {name!r}")
        return self._memory.view(pointer, dtype, shape)
