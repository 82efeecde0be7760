"""What the formats of XLA and TensorFlow have in common."""
