"""The tests' trainings start with this. Collecting garbage is half the time of importing PyTorch and ending."""

import atexit
import gc

gc.set_threshold(200_000)
atexit.register(gc.freeze)
