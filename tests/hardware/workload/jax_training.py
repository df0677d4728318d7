"""Three steps of gradient descent on a small network in JAX."""

import jax
import jax.numpy as jnp
import numpy as np
from digest import show


def loss(layers, x, y):
    for weights in layers:
        x = jnp.tanh(x @ weights)
    return jnp.mean((jax.nn.softmax(x) - y) ** 2)


@jax.jit
def descend(layers, x, y):
    value, slopes = jax.value_and_grad(loss)(layers, x, y)
    return value, [weights - 10 * slope for weights, slope in zip(layers, slopes, strict=True)]


assert jax.default_backend() == "gpu"
random = np.random.default_rng(1).standard_normal
layers = [jnp.asarray(random((256, 256), dtype=np.float32) / 16) for _ in range(4)]
inputs, targets = (jnp.asarray(random((64, 256), dtype=np.float32)) for _ in range(2))
for _ in range(3):
    value, layers = descend(layers, inputs, targets)
    show("loss", value)
show("weights", layers)
