"""The peaks of accelerators: dense 16-bit arithmetic with 32-bit sums, and the bandwidth of main memory."""

import re
from functools import cache
from typing import NamedTuple


class Peak(NamedTuple):
    name: str
    teraflops_per_s: float | None
    gigabytes_per_s: float | None
    # Keys of SOURCES.
    sources: str
    # Streaming multiprocessors or compute units, for chips that can be split without a change of name.
    cores: int | None = None


# Each repeats the vendors' data sheets.
SOURCES = {
    "torch": "PyTorch, torch/_inductor/analysis/device_info.py",
    "torchtitan": "pytorch/torchtitan, torchtitan/tools/utils.py",
    "lightning": "Lightning-AI/pytorch-lightning, src/lightning/fabric/utilities/throughput.py",
    "nanochat": "karpathy/nanochat, nanochat/common.py",
    "ml-engineering": "stas00/ml-engineering, compute/accelerator/README.md",
    "gpumap": "lamonoai/gpumap, nvidia/GPU.md",
    "gpu_specs": "VladislavDuma/gpu_specs, README.md",
    "xprof": "openxla/xprof, xprof/utils/hardware_type_utils.cc",
    "jax": "JAX, jax/_src/pallas/mosaic/tpu_info.py",
    "card-lists": "Public lists of graphics cards' specifications",
}

# For one device as frameworks count them: half of a K80, an MI250 and a TPU v2, v3 or 7x.
PEAKS = (
    Peak("K40m", 4.29, 288, "card-lists"),
    Peak("K80", 4.37, 240, "card-lists"),
    Peak("P100", 18.7, 732, "card-lists"),
    Peak("P100 SXM2", 21.2, 732, "card-lists"),
    Peak("V100", 125, 900, "lightning card-lists"),
    Peak("V100 PCIe", 112, 900, "lightning card-lists"),
    Peak("T4", 65, 320, "lightning card-lists"),
    Peak("A10", 125, 600, "gpu_specs"),
    Peak("A10G", 70, 600, "card-lists"),
    Peak("A30", 165, 933, "nanochat", 56),
    Peak("A40", 149.7, 696, "nanochat"),
    Peak("A100", 312, 1555, "torchtitan gpumap", 108),
    Peak("A100 SXM4 80GB", 312, 2039, "torch", 108),
    Peak("A100 80GB PCIe", 312, 1935, "torchtitan gpumap", 108),
    Peak("A800", 312, None, "nanochat", 108),
    Peak("L4", 121, 300, "gpumap"),
    Peak("L40", 181, 864, "gpumap"),
    Peak("L40S", 362, 864, "torchtitan gpumap"),
    Peak("H20", 148, 4000, "torchtitan card-lists", 78),
    Peak("H20 3e", 148, None, "torchtitan", 78),
    Peak("H100", 989.4, 3350, "lightning torch", 132),
    Peak("H100 PCIe", 756, 2000, "torchtitan nanochat", 114),
    Peak("H100 NVL", 835, 3900, "torchtitan nanochat", 132),
    Peak("H800", 989.4, 3350, "card-lists nanochat", 132),
    Peak("H800 PCIe", 756, 2000, "nanochat", 114),
    Peak("H200", 989.4, 4800, "ml-engineering", 132),
    Peak("H200 NVL", 835.5, 4800, "nanochat", 132),
    Peak("GH200", 989.4, 4000, "ml-engineering", 132),
    Peak("GH200 144G", 989.4, 4800, "ml-engineering", 132),
    Peak("B200", 2250, 8000, "ml-engineering", 148),
    Peak("B300", 2250, 8000, "ml-engineering"),
    Peak("GB200", 2500, 8000, "torchtitan nanochat"),
    Peak("GB300", 2500, 8000, "torchtitan ml-engineering"),
    Peak("RTX A5000", 111.1, 768, "gpumap"),
    Peak("RTX A6000", 154.8, 768, "torchtitan gpumap"),
    Peak("RTX 6000 Ada Generation", 364, 960, "gpumap"),
    Peak("RTX 3060", 25.5, 360, "gpumap"),
    Peak("RTX 3070", 40.6, 448, "gpumap"),
    Peak("RTX 3080", 59.5, 760, "gpumap"),
    Peak("RTX 3090", 71, 936, "nanochat card-lists"),
    Peak("RTX 3090 Ti", 80, 1008, "gpumap"),
    Peak("RTX 4060 Ti", 44.1, 288, "gpu_specs"),
    Peak("RTX 4070", 58.3, 504, "gpumap"),
    Peak("RTX 4070 Ti", 80.2, 504, "gpumap"),
    Peak("RTX 4070 Ti SUPER", 88.2, 672, "gpu_specs"),
    Peak("RTX 4080", 97.5, 717, "gpumap"),
    Peak("RTX 4080 SUPER", 104.4, 736, "gpu_specs"),
    Peak("RTX 4090", 165.2, 1008, "nanochat gpumap"),
    Peak("RTX 5070", 61.7, 672, "gpumap"),
    Peak("RTX 5070 Ti", 87.9, 896, "gpumap"),
    Peak("RTX 5080", 112.6, 960, "gpumap"),
    Peak("RTX 5090", 209.5, 1792, "nanochat gpumap"),
    Peak("MI100", 184.6, 1229, "xprof card-lists"),
    Peak("MI210", 181, 1638, "torch"),
    Peak("MI250", 181, 1638, "ml-engineering"),
    Peak("MI250X", 191.5, 1638, "torchtitan ml-engineering"),
    Peak("MI300A", 980.6, 5300, "torch", 228),
    Peak("MI300X", 1307.4, 5300, "torch", 304),
    Peak("MI325X", 1307.4, 6000, "nanochat", 304),
    Peak("MI350X", 2309.6, 8000, "torch", 256),
    Peak("MI355X", 2516.6, 8000, "xprof ml-engineering", 256),
    Peak("TPU v2", 22.5, 358, "lightning jax"),
    Peak("TPU v3", 61.5, 412.5, "lightning jax"),
    Peak("TPU v4", 275, 1200, "ml-engineering"),
    Peak("TPU v4 Lite", 137, 614, "jax"),
    Peak("TPU v5 Lite", 197, 819, "jax"),
    Peak("TPU v5e", 197, 819, "jax"),
    Peak("TPU v5", 459, 2765, "torchtitan card-lists"),
    Peak("TPU v5p", 459, 2765, "torchtitan card-lists"),
    Peak("TPU v6 Lite", 918, 1640, "torchtitan jax"),
    Peak("TPU v6e", 918, 1640, "torchtitan jax"),
    Peak("TPU7x", 1153.5, 3700, "torchtitan jax"),
    Peak("TPU v7x", 1153.5, 3700, "torchtitan jax"),
)
# A slice, a virtual GPU or a laptop's chip bears the name of a card whose peaks it does not have.
_PART_OF_A_CARD = r"(?i)\b(MIG|GRID|Laptop|Mobile|Max-Q|\d+ of \d+ cores)\b|-\d+[ABCQ]$"


class Rule(NamedTuple):
    """Python and DuckDB both read `pattern`."""

    pattern: str
    peak: Peak


def peak_rules() -> list[Rule]:
    """The first rule whose pattern is found in a device's type holds for it."""
    longest_first = sorted(PEAKS, key=lambda peak: -len(peak.name))
    return [
        Rule(_PART_OF_A_CARD, Peak("", None, None, "")),
        # Whatever follows an RTX card's number (Ti, D, SUPER) makes it another card.
        *(Rule(name_pattern(peak.name, ends=peak.name.startswith("RTX")), peak) for peak in longest_first),
    ]


def name_pattern(name: str, ends: bool = False) -> str:
    """Finds the name as whole words, with spaces or hyphens between them."""
    words = "[ -]".join(map(re.escape, re.split("[ -]", name)))
    return rf"(?i)(^|\W){words}" + ("$" if ends else r"($|\W)")


@cache
def listed_peak(device_type: str) -> Peak | None:
    return next((peak for pattern, peak in peak_rules() if re.search(pattern, device_type)), None)
