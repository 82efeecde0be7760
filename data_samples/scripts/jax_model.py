"""Profile a small JAX convolutional network on the CPU: jax_model.py FOLDER [--wide N --width W]."""

import argparse
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

CHANNELS = 16

# Keeps this machine's folders out of the capture.
jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")


def convolve(x, kernel):
    return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))


def loss(weights, x):
    for number, (first, second) in enumerate(weights["stages"]):
        with jax.named_scope(f"stage_{number}"):
            x = x + convolve(jax.nn.relu(convolve(x, first)), second)
    with jax.named_scope("classifier"):
        return jnp.square(x.reshape(len(x), -1) @ weights["classifier"]).mean()


@jax.jit
def train_step(weights, x):
    gradients = jax.grad(loss)(weights, x)
    with jax.named_scope("optimizer"):
        return jax.tree.map(lambda weight, gradient: weight - 1e-6 * gradient, weights, gradients)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--wide", type=int, default=1, help="the stage whose width is set")
    parser.add_argument("--width", type=int, default=32)
    parser.add_argument("--steps", type=int, default=6)
    options = parser.parse_args()
    random = np.random.default_rng(0)

    def array(*shape):
        return jnp.asarray(random.normal(0, 0.05, shape).astype(np.float32))

    widths = [options.width if number == options.wide else 32 for number in range(4)]
    stages = [(array(3, 3, CHANNELS, width), array(3, 3, width, CHANNELS)) for width in widths]
    weights = {"stages": stages, "classifier": array(16 * 16 * CHANNELS, 10)}
    for _ in range(3):
        weights = jax.block_until_ready(train_step(weights, array(8, 16, 16, CHANNELS)))
    settings = jax.profiler.ProfileOptions()
    settings.python_tracer_level = 0
    with jax.profiler.trace(options.folder, profiler_options=settings):
        for step in range(options.steps):
            with jax.profiler.StepTraceAnnotation("train", step_num=step):
                with jax.profiler.TraceAnnotation("load_batch"):
                    batch = array(8, 16, 16, CHANNELS)
                weights = jax.block_until_ready(train_step(weights, batch))
    for derived in options.folder.rglob("*.trace.json.gz"):
        derived.unlink()


main()
