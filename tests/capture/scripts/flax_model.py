"""Flax and Optax, with an evaluation after each step: flax_model.py WIDTH [annotated] [growing]."""

import sys
from contextlib import nullcontext
from functools import partial

import jax
import optax
from flax import linen


class Model(linen.Module):
    @linen.compact
    def __call__(self, x):
        return linen.Dense(128, name="down")(linen.gelu(linen.Dense(int(sys.argv[1]), name="up")(x)))


model, optimizer, key = Model(), optax.adam(1e-3), jax.random.key(0)
parameters = model.init(key, jax.numpy.ones((256, 128)))
state = parameters, optimizer.init(parameters)


@jax.jit
def loss(parameters, x):
    return ((model.apply(parameters, x) - x) ** 2).mean()


@partial(jax.jit, donate_argnums=0)
def train(state, x):
    updates, moments = optimizer.update(jax.grad(loss)(state[0], x), state[1])
    return optax.apply_updates(state[0], updates), moments


for step in range(12):
    with (
        jax.profiler.StepTraceAnnotation("train", step_num=step) if "annotated" in sys.argv else nullcontext()
    ):
        batch = jax.random.normal(
            jax.random.fold_in(key, step), (512 if "growing" in sys.argv and step >= 5 else 256, 128)
        )
        state = train(state, batch)
        error = loss(state[0], batch)
print(f"loss {error:.3f}")
