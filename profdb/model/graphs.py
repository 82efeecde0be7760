"""The calls that capture and replay CUDA and HIP graphs."""

import re

_RUNTIME = r"(cuda|cu|hip)"
BEGINS_CAPTURE = re.compile(rf"{_RUNTIME}StreamBeginCapture")
ENDS_CAPTURE = re.compile(rf"{_RUNTIME}StreamEndCapture")
REPLAYS = re.compile(rf"{_RUNTIME}GraphLaunch")
LAUNCHES_KERNEL = re.compile(rf"{_RUNTIME}\w*Launch(Cooperative)?Kernel")
# Where servers write the traces of their captures, beside those of their steps.
CAPTURE_FOLDER = "capture_traces"
