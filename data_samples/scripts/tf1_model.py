"""Trace one step of a TensorFlow 1 graph, and save it in four forms: tf1_model.py FOLDER."""

import sys
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.client.timeline import Timeline

tf.disable_eager_execution()
x = inputs = tf.placeholder(tf.float32, (64, 100))
for name, width in (("hidden_0", 300), ("hidden_1", 150), ("logits", 10)):
    with tf.variable_scope(f"mlp/{name}"):
        x = tf.nn.relu(x @ tf.get_variable("kernel", (x.shape[1], width)))
train = tf.train.GradientDescentOptimizer(0.01).minimize(tf.reduce_mean(tf.square(x)))

metadata = tf.RunMetadata()
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(3):
        tracing = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
        session.run(train, {inputs: np.ones((64, 100))}, options=tracing, run_metadata=metadata)


def saved(path):
    path = Path(sys.argv[1], path)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


saved("step-stats/run_metadata.pb").write_bytes(metadata.SerializeToString())
saved("step-stats/timeline.json").write_text(Timeline(metadata.step_stats).generate_chrome_trace_format())

builder = tf.profiler.ProfileOptionBuilder
report = builder(builder.time_and_memory()).with_file_output(str(saved("tfprof/scopes.txt"))).build()
tf.profiler.profile(tf.get_default_graph(), metadata, cmd="scope", options=report)

nodes = [node for device in metadata.step_stats.dev_stats for node in device.node_stats]
origin = min(node.all_start_micros for node in nodes)
with (
    saved("allocation-log/cpu_0_outputs.txt").open("w") as outputs,
    saved("allocation-log/cpu_0_nodetime.txt").open("w") as times,
):
    for node in nodes:
        start = node.all_start_micros - origin
        print(node.node_name, start, start + node.all_end_rel_micros, file=times)
        print("SrcNode", node.node_name, len(node.output), file=outputs)
        for output in node.output:
            each = output.tensor_description.allocation_description
            sizes = each.requested_bytes, each.allocated_bytes
            print("Output", output.slot, *sizes, each.allocator_name, file=outputs)
