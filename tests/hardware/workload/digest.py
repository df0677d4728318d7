import hashlib

import numpy as np


def show(title, array):
    """Prints a hash of every bit of an array that is on the host."""
    values = np.ascontiguousarray(array)
    assert np.isfinite(values).all() and values.any(), f"{title} is not a meaningful result"
    print(title, values.shape, hashlib.sha256(values.tobytes()).hexdigest()[:32])
