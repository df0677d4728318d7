"""Lockstep's element types in NumPy's terms. Those that NumPy lacks are held as their codes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, DTypeLike, NDArray

    Array = NDArray[Any]

_STORAGE = {
    **{f"{kind}{bits}": f"<{kind}{bits // 8}" for kind in "ui" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{"unorm8": "u1", "unorm16": "<u2", "unorm10": "<u4", "snorm8": "i1", "snorm16": "<i2"},
    **{"e4m3": "u1", "e5m2": "u1", "bf16": "<u2"},
}
# The highest code that is a finite, positive number.
_LARGEST = {"e4m3": 0x7E, "e5m2": 0x7B, "bf16": 0x7F7F}


def storage(element: DTypeLike) -> np.dtype[Any]:
    """A string is one of Lockstep's names, so "u8" is a byte, and not NumPy's eight of them."""
    import numpy as np

    if not isinstance(element, str):
        dtype = np.dtype(element)
        # NumPy would take the bytes for pointers to Python objects.
        if dtype.hasobject or dtype.itemsize == 0:
            raise TypeError(f"memory cannot be read as {dtype}")
        return dtype
    if element not in _STORAGE:
        raise ValueError(f"no type is named {element!r}; give a NumPy type, or one of {', '.join(_STORAGE)}")
    return np.dtype(_STORAGE[element])


def decode(codes: ArrayLike, element: str) -> NDArray[np.float64]:
    """The numbers that stored elements stand for. For unorm10, each word becomes four channels."""
    import numpy as np

    stored: Array = np.asarray(codes)
    if stored.dtype != storage(element):
        raise TypeError(f"{element} is stored as {storage(element)}, not {stored.dtype}")
    if element == "unorm10":
        largest = np.array([1023, 1023, 1023, 3])
        stored = (stored[..., None] >> np.array([0, 10, 20, 30]) & largest) / largest
    elif "norm" in element:
        stored = np.maximum(stored / np.iinfo(stored.dtype).max, -1)
    elif element == "bf16":
        stored = np.asarray(stored.astype(np.uint32) << np.uint32(16)).view(np.float32)
    elif element == "e5m2":
        stored = np.asarray(stored.astype(np.uint16) << np.uint16(8)).view(np.float16)
    elif element == "e4m3":
        exponent, fraction = stored.astype(int) >> 3 & 15, stored.astype(int) & 7
        size = np.where(exponent == 0, 2 * fraction, 8 + fraction) * 2.0 ** (exponent - 10)
        stored = np.where(stored & 0x7F == 0x7F, np.nan, np.where(stored >> 7, -size, size))
    with np.errstate(invalid="ignore"):  # Widening a signalling NaN.
        return np.asarray(stored, np.float64)


def encode(values: ArrayLike, element: str) -> Array:
    """The nearest codes of e4m3, e5m2 or bf16, as PTX's cvt.rn.satfinite gives them."""
    import numpy as np

    if element not in _LARGEST:
        raise ValueError(f"only {', '.join(_LARGEST)} can be encoded, not {element!r}")
    dtype = storage(element)
    sign = 1 << 8 * dtype.itemsize - 1
    numbers = np.asarray(values, np.float64)
    ladder = decode(np.arange(_LARGEST[element] + 1, dtype=dtype), element)
    halfway = (ladder[:-1] + ladder[1:]) / 2
    down, up = np.searchsorted(halfway, abs(numbers), "left"), np.searchsorted(halfway, abs(numbers), "right")
    codes = np.where(down % 2 == 0, down, up) | np.signbit(numbers) * sign
    return np.where(np.isnan(numbers), sign - 1, codes).astype(dtype)
