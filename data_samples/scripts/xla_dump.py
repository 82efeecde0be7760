"""Keep XLA's buffer assignment of one training step on the CPU, and an XSpace of it: xla_dump.py FOLDER."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

dump, folder = Path(tempfile.mkdtemp()), Path(sys.argv[1])
os.environ["XLA_FLAGS"] = f"--xla_dump_to={dump}"

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import numpy as np  # noqa: E402

jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")


def loss(params, x):
    for name in ("encoder", "decoder"):
        with jax.named_scope(name):
            x = jnp.tanh(x @ params[name]["kernel"])
    return jnp.mean(x**2)


@jax.jit
def train_step(params, opt_state, batch):
    opt_state = jax.tree.map(lambda old, slope: 0.9 * old + slope, opt_state, jax.grad(loss)(params, batch))
    return jax.tree.map(lambda weight, speed: weight - 0.01 * speed, params, opt_state), opt_state


params = {name: {"kernel": np.eye(128, dtype=np.float32)} for name in ("encoder", "decoder")}
arguments = params, params, np.ones((1024, 128), np.float32)
stated = train_step.lower(*arguments).compile().memory_analysis()
print(stated.argument_size_in_bytes, stated.output_size_in_bytes, stated.temp_size_in_bytes)
train_step(*arguments)
options = jax.profiler.ProfileOptions()
options.python_tracer_level = 0
with jax.profiler.trace(dump, profiler_options=options):
    for _ in range(2):
        jax.block_until_ready(train_step(*arguments))
for name in ("xla-dump", "xla-embedded"):
    (folder / name).mkdir(parents=True, exist_ok=True)
shutil.copy(next(dump.rglob("*.xplane.pb")), folder / "xla-embedded")
for ending in ("buffer-assignment.txt", "buffer-assignment-values.txt", "live-range.txt"):
    shutil.copy(min(dump.glob(f"*train_step*{ending}")), folder / "xla-dump")
shutil.rmtree(dump)
