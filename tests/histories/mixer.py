"""mixer.py OUT: a history of an MLP-Mixer in plain JAX, with named scopes."""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import optax
from histories import capture

CHANGES = {
    "wider": {"where": "layer_2", "what": "480", "about": "one channel MLP is a quarter wider"},
    "attention": {"where": "layer_1", "what": "new", "about": "one layer also attends"},
    "inserted": {
        "where": "layer_2",
        "what": "new",
        "about": "a narrow layer is inserted, which renumbers the rest",
    },
    "cumsum": {"where": "layer_3", "what": "new", "about": "one layer sums over its tokens"},
    "checkpoints": {"where": ".", "what": "recomput", "about": "every layer is checkpointed"},
    "hidden": {"where": ".", "what": "128", "about": "the model's width is 128, not 96"},
    "adam": {"where": ".", "what": "new|sqrt|fusion", "about": "Adam with clipping replaces SGD"},
    "loader": {"where": "(?i)input|between", "what": ".", "about": "a batch takes 200 ms"},
    "scoped": {"about": "the model has one more scope around it"},
    "narrower": {"about": "one channel MLP is narrower"},
}


def layer(weights, x, change):
    with jax.named_scope("tokens"):
        x += jnp.einsum("btc,ts->bsc", jax.nn.standardize(x), weights["mix"])
    if change == "attention":
        with jax.named_scope("attention"):
            x += jax.nn.softmax(x @ x.swapaxes(1, 2) / 10) @ x
    if change == "cumsum":
        x += jnp.cumsum(x, axis=1) / 64
    with jax.named_scope("channels"):
        return x + jax.nn.gelu(jax.nn.standardize(x) @ weights["up"]) @ weights["down"]


def train(folder, change, seed):
    rng, hidden, widths = np.random.default_rng(seed), 128 if change == "hidden" else 96, [384] * 5
    widths[2:3] = {"wider": [480], "narrower": [256], "inserted": [160, 384]}.get(change, [384])

    def normal(*shape):
        return jnp.asarray(rng.normal(0, 0.02, shape), jnp.float32)

    params = [
        {"mix": normal(64, 64), "up": normal(hidden, each), "down": normal(each, hidden)} for each in widths
    ]
    adam = optax.chain(optax.clip_by_global_norm(1), optax.adam(1e-3))
    optimizer = adam if change == "adam" else optax.sgd(1e-3)

    def loss(params, x):
        for at, weights in enumerate(params):
            own = change if {"attention": 1, "cumsum": 3}.get(change) == at else ""
            run = jax.checkpoint(layer, static_argnums=2) if change == "checkpoints" else layer
            with jax.named_scope(f"{'mixer/' * (change == 'scoped')}layer_{at}"):
                x = run(weights, x, own)
        return (x**2).mean()

    @jax.jit
    def step(params, state, x):
        gradients = jax.grad(loss)(params, x)
        with jax.named_scope("optimizer"):
            updates, state = optimizer.update(gradients, state)
            return optax.apply_updates(params, updates), state

    state, x = optimizer.init(params), normal(16, 64, hidden)
    for _ in range(2):
        params, state = jax.block_until_ready(step(params, state, x))
    with jax.profiler.trace(str(folder)):
        for number in range(6):
            with jax.profiler.StepTraceAnnotation("train", step_num=number):
                time.sleep(0.2 * (change == "loader"))
                params, state = jax.block_until_ready(step(params, state, x))


capture(sys.argv[1], train, CHANGES, seed=8)
