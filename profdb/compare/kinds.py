"""The kinds of cause, as the column `kind` shows them, and the names of those that are no layer or op."""

LAYER, OP, COLLECTIVE, PYTHON = "layer", "op", "collective", "python"
INPUT, COMPILE, EVERYTHING, STEP, PEAK = "input", "compile", "everything", "step", "memory"
RUN_WIDE = {
    INPUT: "input",
    COMPILE: "compilation",
    EVERYTHING: "everything alike",
    STEP: "time between ops",
    PEAK: "peak memory",
}
SIZE = "size"
INPUT_SIZES = BATCH, SEQUENCE, IMAGE = "batch size", "sequence length", "image size"
