"""Keras's fit, or with a folder a loop of its own under profdb.capture: keras_model.py [FOLDER]."""

import sys

import keras
import tensorflow as tf

model = keras.Sequential(
    [keras.Input((128,)), keras.layers.Dense(256, "relu", name="up"), keras.layers.Dense(128, name="down")],
    name="net",
)
data, optimizer = tf.random.normal((640, 128)), keras.optimizers.Adam()


@tf.function
def train(x):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x) - x) ** 2)
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)


if len(sys.argv) > 1:
    import profdb

    with profdb.capture(sys.argv[1]) as capture:
        for batch in tf.data.Dataset.from_tensor_slices(data).batch(64):
            train(batch)
            capture.step()
else:
    model.compile(optimizer, "mse")
    model.fit(data, data, batch_size=64, verbose=0)
