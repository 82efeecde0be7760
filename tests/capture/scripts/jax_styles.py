"""Seven steps, in each way that JAX can call one: jax_styles.py jit|prints|nnx|pmap|ahead."""

import sys
from functools import partial

import jax
import optax
from flax import nnx

x, gradient = jax.numpy.ones((8, 8)), jax.grad(lambda x: jax.nn.softmax(x @ x).max())
model = nnx.Linear(8, 8, rngs=nnx.Rngs(0))
optimizer = nnx.Optimizer(model, optax.adam(1e-3), wrt=nnx.Param)


@nnx.jit
def update(model, optimizer):
    optimizer.update(model, nnx.grad(lambda model: model(x).mean())(model))


step = {
    "jit": partial(jax.jit(gradient), x),
    "prints": partial(jax.jit(lambda x: jax.debug.print("{}", gradient(x).sum())), x),
    "nnx": partial(update, model, optimizer),
    "pmap": partial(jax.pmap(gradient), x[None]),
    "ahead": partial(jax.jit(gradient).lower(x).compile(), x),
}[sys.argv[1]]
for _ in range(7):
    step()
