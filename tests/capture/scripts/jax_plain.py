"""JAX without a library: jax_plain.py train|predict."""

import sys
import time

import jax


def layer(weights, x):
    return jax.numpy.tanh(x @ weights)


@jax.jit
def predict(weights, x):
    return layer(weights, layer(weights, x))


@jax.jit
def train(weights, x):
    return weights - 0.01 * jax.grad(lambda weights: predict(weights, x).sum())(weights)


weights = jax.numpy.eye(256)
for step in range(10):
    x = jax.random.normal(jax.random.PRNGKey(step), (256, 256))
    time.sleep(0.01)
    weights = (train if sys.argv[1] == "train" else predict)(weights, x)
