"""convnext.py OUT: a history of a small convolutional network in Flax."""

import sys

import flax.linen as nn
import jax
import numpy as np
import optax
from histories import capture

CHANGES = {
    "kernel": {"where": "block_1", "what": "5,5", "about": "one convolution is 5 by 5, not 3 by 3"},
    "wider": {"where": "block_3", "what": "192", "about": "one block expands to 192 channels, not 128"},
    "deeper": {"where": "block_5", "what": "new|added", "about": "one more block"},
    "recompute": {"where": "block_2", "what": "recomput", "about": "one block is rematerialised"},
    "sorted": {"where": "block_0", "what": "sort", "about": "one block subtracts a median"},
    "batch": {"noted": r"\b24\b", "about": "batches of 24, not 16"},
    "renamed": {"about": "the blocks are called stages"},
    "shallower": {"about": "one block is removed"},
}


class Block(nn.Module):
    kernel: int
    width: int
    centred: bool

    @nn.compact
    def __call__(self, x):
        y = nn.LayerNorm()(nn.Conv(32, (self.kernel, self.kernel), name="mix")(x))
        if self.centred:
            y -= jax.lax.stop_gradient(jax.numpy.median(y, axis=-1, keepdims=True))
        return x + nn.Dense(32, name="down")(nn.gelu(nn.Dense(self.width, name="up")(y)))


class Network(nn.Module):
    change: str

    @nn.compact
    def __call__(self, images):
        x, change = nn.Conv(32, (2, 2), 2, name="stem")(images), self.change
        for at in range({"deeper": 6, "shallower": 4}.get(change, 5)):
            own = {1: "kernel", 3: "wider", 2: "recompute", 0: "sorted"}.get(at) == change
            block = nn.remat(Block) if own and change == "recompute" else Block
            x = block(
                5 if own and change == "kernel" else 3,
                192 if own and change == "wider" else 128,
                own and change == "sorted",
                name=f"{'stage' if change == 'renamed' else 'block'}_{at}",
            )(x)
        return nn.Dense(10, name="head")(x.mean(axis=(1, 2)))


def train(folder, change, seed):
    model, sgd, rng = Network(change), optax.sgd(1e-3, 0.9), np.random.default_rng(seed)
    samples = 24 if change == "batch" else 16

    def batch():
        return rng.random((samples, 32, 32, 3), np.float32), rng.integers(10, size=samples, dtype=np.int32)

    @jax.jit
    def step(params, state, images, labels):
        def loss(params):
            return optax.softmax_cross_entropy_with_integer_labels(model.apply(params, images), labels).mean()

        updates, state = sgd.update(jax.grad(loss)(params), state)
        return optax.apply_updates(params, updates), state

    params = jax.jit(model.init)(jax.random.key(seed), batch()[0])
    state = sgd.init(params)
    for _ in range(2):
        params, state = jax.block_until_ready(step(params, state, *batch()))
    with jax.profiler.trace(str(folder)):
        for number in range(6):
            with jax.profiler.StepTraceAnnotation("train", step_num=number):
                params, state = jax.block_until_ready(step(params, state, *batch()))


capture(sys.argv[1], train, CHANGES, seed=6)
