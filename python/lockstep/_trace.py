"""Reading a trace. Nothing is executed."""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from ._errors import Error
from ._launch import Launch, Pointer, Resource, Shape, launch_fields, parse_pointer, typed_view
from ._program import StrPath

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from ._core import Browser
    from ._elements import Array


@dataclass(frozen=True)
class Call:
    """One call of the driver, numbered from 1. Pointers among its arguments are not followed."""

    number: int
    name: str
    thread: int
    time_ns: int
    result: int
    arguments: list[int]


@dataclass(frozen=True)
class Step:
    """A launch, copy or fill. `call` is the number of the call that made it, and `label` its NVTX ranges."""

    number: int
    frame: int
    operation: str
    call: int
    label: str
    launch: Launch | None
    _changed: list[int] = field(repr=False, compare=False)
    _trace: Trace = field(repr=False)
    _index: int = field(repr=False)

    @property
    def kernel(self) -> str | None:
        """A launch's mangled name."""
        return self.launch.kernel if self.launch else None

    @property
    def resources(self) -> list[Resource]:
        """All that are live."""
        with self._trace._browsing() as browser:
            return [found.resource for found in map(parse_pointer, browser.resources(self._index)) if found]

    @property
    def changed(self) -> list[Resource]:
        """Those that the step left different."""
        return [self.describe(resource).resource for resource in self._changed]

    def describe(self, what: Pointer | Resource | int) -> Pointer:
        """A pointer, a resource or a resource's id, with the layout by which before() and after() read it."""
        if isinstance(what, Pointer) and what.layout is not None:
            return what
        if isinstance(what, Pointer):
            resource, offset = what.resource.id, what.offset
        else:
            resource, offset = what.id if isinstance(what, Resource) else what, 0
        with self._trace._browsing() as browser:
            found = parse_pointer(browser.typed(self._index, resource, offset, not isinstance(what, Pointer)))
        assert found is not None
        return found

    def before(
        self, what: Pointer | Resource | int, dtype: DTypeLike = None, shape: Shape | None = None
    ) -> Array:
        """A copy of a resource, or of what a pointer points to, as the step found it."""
        return self._read(False, what, dtype, shape)

    def after(
        self, what: Pointer | Resource | int, dtype: DTypeLike = None, shape: Shape | None = None
    ) -> Array:
        """The same, as the step left it: its golden."""
        return self._read(True, what, dtype, shape)

    def host_data(self, dtype: DTypeLike = "u8", shape: Shape = -1) -> Array:
        """What an upload took from the host, or a readback gave it. Every golden level keeps this."""
        with self._trace._browsing() as browser:
            data = browser.host_data(self._index)
        host = Pointer(Resource(0, "buffer", len(data), 0, ""))
        return typed_view(host, dtype, shape, lambda _: (data, 0))

    def _read(
        self, after: bool, what: Pointer | Resource | int, dtype: DTypeLike, shape: Shape | None
    ) -> Array:
        pointer = self.describe(what)

        def fetch(size: int) -> tuple[bytearray, int]:
            memory = bytearray(size)
            with self._trace._browsing() as browser:
                browser.read(self._index, after, pointer.resource.id, pointer.offset, memory)
            return memory, 0

        return typed_view(pointer, dtype, shape, fetch)


class _Steps(Sequence[Step]):
    def __init__(self, trace: Trace, indices: range) -> None:
        self._trace = trace
        self._indices = indices

    def __len__(self) -> int:
        return len(self._indices)

    def __repr__(self) -> str:
        return f"<{len(self)} steps>"

    @overload
    def __getitem__(self, index: int) -> Step: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Step]: ...

    def __getitem__(self, index: int | slice) -> Step | Sequence[Step]:
        if isinstance(index, slice):
            return _Steps(self._trace, self._indices[index])
        return self._trace._step_at(self._indices[index])


@dataclass(frozen=True)
class Frame:
    number: int
    steps: Sequence[Step]


class Trace:
    """An open trace. Threads may share it. It can be given wherever a path can."""

    def __init__(self, path: StrPath, policy: StrPath | None = None) -> None:
        try:
            from ._core import Browser
        except ModuleNotFoundError as error:
            built = [file.name for file in Path(__file__).parent.glob("_core.*.so")]
            raise Error(
                f"this package has no extension with which Python {sys.version.split()[0]} can read a trace; "
                f"it has {', '.join(built) or 'none at all'}. `pip install` builds one"
            ) from error

        self.path = Path(path)
        self._lock = threading.Lock()
        self._browser: Browser | None = Browser(os.fsencode(path), os.fsencode(policy or ""))

    def __repr__(self) -> str:
        return f"lockstep.Trace({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    def __enter__(self) -> Trace:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._browser = None

    @cached_property
    def info(self) -> dict[str, Any]:
        """What `lockstep info --json` gives."""
        with self._browsing() as browser:
            return dict(json.loads(browser.summary()))

    @cached_property
    def calls(self) -> Sequence[Call]:
        with self._browsing() as browser:
            calls = browser.calls()
        return [Call(number, **json.loads(call)) for number, call in enumerate(calls, 1)]

    @property
    def steps(self) -> Sequence[Step]:
        """In order, indexed from 0. step() goes by number."""
        with self._browsing() as browser:
            return _Steps(self, range(browser.step_count()))

    @property
    def frames(self) -> Sequence[Frame]:
        """Those with a recorded step."""
        frames, start = [], 0
        for number, steps in self._frame_lengths:
            end = start + steps
            frames.append(Frame(number, _Steps(self, range(start, end))))
            start = end
        return frames

    def step(self, number: int) -> Step:
        """By the number that reports give it."""
        with self._browsing() as browser:
            index = browser.index_of(number) if 0 < number < 1 << 64 else None
        if index is None:
            raise Error(f"{self.path} has no step {number}")
        return self._step_at(index)

    @cached_property
    def _frame_lengths(self) -> list[tuple[int, int]]:
        with self._browsing() as browser:
            return browser.frames()

    @contextmanager
    def _browsing(self) -> Iterator[Browser]:
        with self._lock:
            if self._browser is None:
                raise Error(f"{self.path} has been closed")
            yield self._browser

    def _step_at(self, index: int) -> Step:
        def locate(word: int) -> Pointer | None:
            with self._browsing() as browser:
                return parse_pointer(browser.locate(index, word))

        with self._browsing() as browser:
            fields = json.loads(browser.step(index))
        launch = fields.pop("launch")
        changed = fields.pop("changed")
        launch = launch and Launch(**launch_fields(launch), _locate=locate)
        return Step(**fields, launch=launch, _changed=changed, _trace=self, _index=index)


def open(path: StrPath, policy: StrPath | None = None) -> Trace:
    """Opens a trace. The rules of `policy` give its buffers a type and a shape."""
    return Trace(path, policy)
