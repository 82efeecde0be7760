"""What memory is for in training."""

WEIGHTS, GRADIENTS, STATE, ACTIVATIONS, TEMPORARIES = PURPOSES = [
    "weights",
    "gradients",
    "optimizer state",
    "activations",
    "temporaries",
]
# A compiled program also holds its other arguments, such as the batch, and results that replace none of them.
ARGUMENTS, OUTPUTS = "arguments", "outputs"
# What a phase makes and does not free. The rest are its temporaries.
KEPT_BY_PHASE = {"forward": ACTIVATIONS, "backward": GRADIENTS, "optimizer": STATE}
# What a captured forward pass holds in the private pools of CUDA graphs.
GRAPH_POOLS = "graph pools"
