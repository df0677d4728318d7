"""What the lockstep program calls in the Python that it embeds; base/python.cpp is the other side.

Everything that Python keeps is its own copy, so an array may outlive the call that it came from.
"""

import ctypes
import inspect
import itertools
import json
import linecache
import numbers
import os
import sys
import traceback
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ._elements import decode
from ._errors import Error
from ._kernel import Ask, Memory, NativeLaunch
from ._launch import Layout, launch_fields
from ._neighbours import Neighbours

_Question = ctypes.CFUNCTYPE(
    ctypes.c_char_p,
    *(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_uint64, ctypes.c_uint64, ctypes.c_void_p, ctypes.c_uint64),
)
_serials = itertools.count()
_metric_files: dict[str, types.ModuleType] = {}
_kernel_files: dict[str, types.ModuleType] = {}
_neighbours = Neighbours()

# Standard output may be a report. And nothing shuts Python down, so nothing may wait in a buffer.
sys.stdout = sys.stderr = open(2, "w", 1, "utf-8", "backslashreplace", closefd=False)


def _execute(path: bytearray, source: bytearray) -> types.ModuleType:
    """Runs a file as a module of its own. The program has read it, whatever its encoding was."""
    name = os.path.abspath(os.fsdecode(bytes(path)))
    text = source.decode(errors="replace")
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
    _neighbours.of(name)
    module = types.ModuleType(f"lockstep_file_{next(_serials)}")
    module.__file__ = name
    sys.modules[module.__name__] = module
    exec(compile(text, name, "exec", dont_inherit=True), vars(module))
    return module


def _function(module: types.ModuleType, name: str) -> Callable[..., Any]:
    _neighbours.of(str(module.__file__))
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        raise AttributeError(f"{module.__file__} defines no function {name!r}")
    if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        raise TypeError(f"{name!r} must be a plain function: calling this one would not run it")
    return function


def _metric(path: bytearray, source: bytearray, name: bytearray) -> Callable[..., Any]:
    key = os.fsdecode(bytes(path))
    if key not in _metric_files:
        _metric_files[key] = _execute(path, source)
    return _function(_metric_files[key], name.decode())


def load_metric(_: Ask, path: bytearray, source: bytearray, name: bytearray) -> str:
    _metric(path, source, name)
    return ""


def measure(
    _: Ask, path: bytearray, source: bytearray, name: bytearray, request: bytearray, *contents: bytearray
) -> str:
    """`contents` are the golden and the actual bytes, then those from before the step, which may be empty."""
    rule = json.loads(request)
    layout = Layout(**rule["layout"])
    channels = rule["channels"] or list(range(layout.channels))
    full = (layout.depth, layout.height, layout.width, layout.channels)

    def values(memory: bytearray) -> Any:  # noqa: ANN401
        return decode(layout.view(memory), layout.element).reshape(full)[..., channels]

    def differ(one: Any, other: Any) -> Any:  # noqa: ANN401
        return one.view(np.uint64) != other.view(np.uint64)

    golden, actual = values(contents[0]), values(contents[1])
    counts = np.ones(golden.shape, bool)
    for x, y, width, height in rule["masks"]:
        counts[:, y : y + height, x : x + width] = False
    if layout.element in ("u64", "i64"):
        exact = [layout.view(memory).reshape(full)[..., channels] for memory in contents[:2]]
        if (counts & (exact[0] != exact[1]) & (np.maximum(abs(golden), abs(actual)) >= 2**53)).any():
            raise OverflowError("integers of 2**53 or more differ, and float64 cannot show by how much")
    if rule["only_changed"]:
        golden_before, actual_before = values(contents[2]), values(contents[3] or contents[2])
        counts &= differ(golden, actual) | differ(golden, golden_before) | differ(actual, actual_before)
        golden, actual = golden[counts], actual[counts]
    else:
        shape = (*golden.shape[0 if layout.depth > 1 else 1 if layout.height > 1 else 2 : 3], len(channels))
        shape = shape if layout.channels > 1 else shape[:-1]
        golden, actual = golden.reshape(shape), np.where(counts, actual, golden).reshape(shape)
    figure = _metric(path, source, name)(golden, actual)
    # A truth value is most likely meant as a verdict, and False would be within any `max`.
    if isinstance(figure, bool) or not isinstance(figure, numbers.Real):
        raise TypeError(f"a metric must return a number, not {type(figure).__name__}")
    return repr(float(figure))


def load_kernel(_: Ask, path: bytearray, source: bytearray) -> str:
    module = _execute(path, source)
    _function(module, "kernel")
    _kernel_files[module.__name__] = module
    return module.__name__


def unload_kernel(_: Ask, key: bytearray) -> str:
    del _kernel_files[key.decode()]
    sys.modules.pop(key.decode(), None)
    return ""


def run_kernel(ask: Ask, key: bytearray, launch: bytearray) -> str:
    memory = Memory(ask)
    fields = launch_fields(json.loads(launch))
    kernel = _function(_kernel_files[key.decode()], "kernel")
    if kernel(NativeLaunch(**fields, _locate=memory.locate, _memory=memory)) is not None:
        raise TypeError("a kernel returns nothing: it writes to its views, as in output[:] = values")
    memory.write_back()
    return ""


def _describe(error: BaseException) -> str:
    """One line that names it, and then the traceback from the user's first frame on."""
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    headline = f"{type(error).__name__}: {error}".splitlines()[0].removesuffix(": ")
    if frames is None and not isinstance(error, SyntaxError):
        return headline
    return f"{headline}\n{''.join(traceback.format_exception(type(error), error, frames))}".rstrip()


def enter(function: str, spans: int, count: int, question: int, conversation: int) -> bytes:
    """Returns "=" and the function's text, or "!" and its traceback. sys.exit() is an exception like any."""
    running = True

    def ask(what: str, number: int, offset: int, memory: bytearray) -> str:
        if not running:
            raise Error("that launch is over")
        exported = (ctypes.c_char * len(memory)).from_buffer(memory)
        answer: bytes | None = _Question(question)(
            conversation, what.encode(), number, offset, ctypes.addressof(exported), len(memory)
        )
        if answer is None:
            raise Error("the engine refused")
        return answer.decode()

    try:
        words = (ctypes.c_uint64 * (2 * count)).from_address(spans)
        arguments = [
            bytearray((ctypes.c_char * words[at + 1]).from_address(words[at]) if words[at + 1] else b"")
            for at in range(0, 2 * count, 2)
        ]
        text: str = "=" + globals()[function](ask, *arguments)
    except BaseException as error:
        text = "!" + _describe(error)
    running = False
    sys.stderr.flush()
    return text.replace("\0", " ").encode(errors="backslashreplace")
