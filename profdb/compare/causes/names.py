"""The names of the causes that are no layer and no op."""

PRECISION, COMPILED_CODE, GRAPHS, ATTENTION = "precision", "compiled code", "CUDA graphs", "attention"
BATCH, ACCUMULATION, SEQUENCE, IMAGE, SIZES = (
    "batch size",
    "accumulation",
    "sequence length",
    "image size",
    "tensor sizes",
)
INPUT, COMPILATION, COMMUNICATION = "input", "compilation", "communication"
BETWEEN_OPS, OVERLAP = "time between ops", "overlap"
ADAPTERS, HARDWARE, EVERYTHING, PEAK = "adapters", "hardware", "everything alike", "peak memory"

# These change how the whole model runs, so they are worth telling even where they cost nothing.
METHODS = (PRECISION, COMPILED_CODE, GRAPHS, ATTENTION, BATCH, ACCUMULATION)
# These show in nothing but the step's time.
RUN_WIDE = (*METHODS, SEQUENCE, IMAGE, SIZES, BETWEEN_OPS, OVERLAP, ADAPTERS, HARDWARE)
