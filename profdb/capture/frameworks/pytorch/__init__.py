"""PyTorch 2.1 and later."""
