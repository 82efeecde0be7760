"""Profile a small TensorFlow autoencoder on the CPU: tensorflow_model.py FOLDER [--width W]."""

import argparse

import tensorflow as tf

parser = argparse.ArgumentParser()
parser.add_argument("folder")
parser.add_argument("--width", type=int, default=256, help="the width of the decoder")
parser.add_argument("--steps", type=int, default=6)
options = parser.parse_args()

widths = {"encoder": 256, "bottleneck": 64, "decoder": options.width, "refiner": 256}
layers = {
    name: [tf.Variable(tf.random.normal(shape, stddev=0.05)) for shape in ((128, width), (width, 128))]
    for name, width in widths.items()
}
variables = [variable for pair in layers.values() for variable in pair]
batches = iter(tf.data.Dataset.range(10**6).map(lambda _: tf.random.normal((256, 128))).prefetch(2))


@tf.function
def train_step(batch):
    with tf.GradientTape() as tape:
        x = batch
        for name, (first, second) in layers.items():
            with tf.name_scope(name):
                x = tf.tanh(x @ first) @ second
        with tf.name_scope("loss"):
            loss = tf.reduce_mean(tf.square(x - batch))
    gradients = tape.gradient(loss, variables)
    with tf.name_scope("SGD"):
        for variable, gradient in zip(variables, gradients, strict=True):
            variable.assign_sub(0.01 * gradient)


for _ in range(3):
    train_step(next(batches))
with tf.profiler.experimental.Profile(options.folder):
    for step in range(options.steps):
        with tf.profiler.experimental.Trace("train", step_num=step, _r=1):
            train_step(next(batches))
