"""The messages of the `tensorflow.tpu` package."""
