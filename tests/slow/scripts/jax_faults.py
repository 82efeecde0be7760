"""Profile a small model with a planted fault: jax_faults.py FOLDER [options]. With --port, start it twice."""

import argparse
import time

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

SIZE, BATCH, WARM_UP = 256, 256, 2

parser = argparse.ArgumentParser()
parser.add_argument("folder")
parser.add_argument("--steps", type=int, default=8)
parser.add_argument("--port", type=int, help="where rank 0 of 2 listens")
parser.add_argument("--rank", type=int, default=0)
parser.add_argument("--load", type=float, default=0, help="seconds that a batch takes to load")
parser.add_argument("--sleep", type=float, default=0, help="seconds that rank 1 spends on logging")
parser.add_argument("--ragged", action="store_true", help="give every other step a new batch size")
options = parser.parse_args()
if options.port:
    address = f"127.0.0.1:{options.port}"
    jax.distributed.initialize(
        address, 2, options.rank, coordinator_bind_address=address, cluster_detection_method="deactivate"
    )
mesh = Mesh(jax.devices(), "batch")


def loss(weights, x):
    for number, weight in enumerate(weights):
        with jax.named_scope(f"dense_{number}"):
            x = jax.nn.gelu(x @ weight)
    return jnp.mean(x**2)


@jax.jit
def train_step(weights, x):
    return jax.tree.map(lambda weight, slope: weight - 0.01 * slope, weights, jax.grad(loss)(weights, x))


def spread(array, *axes):
    return jax.make_array_from_process_local_data(NamedSharding(mesh, PartitionSpec(*axes)), array)


weights = [spread(np.eye(SIZE, dtype=np.float32)) for _ in range(4)]
for step in range(WARM_UP + options.steps):
    if step == WARM_UP:
        jax.profiler.start_trace(f"{options.folder}/rank{options.rank}")
    with jax.profiler.StepTraceAnnotation("train", step_num=step):
        with jax.profiler.TraceAnnotation("load_batch"):
            time.sleep(options.load)
            batch = np.ones((BATCH - (step + 1) // 2 * options.ragged, SIZE), np.float32)
        if options.rank and options.sleep:
            with jax.profiler.TraceAnnotation("write_logs"):
                time.sleep(options.sleep)
        weights = jax.block_until_ready(train_step(weights, spread(batch, "batch")))
jax.profiler.stop_trace()
