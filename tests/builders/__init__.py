"""Small profiles with known answers."""

from pathlib import Path

US, MS = 10**6, 10**9
ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "data_samples" / "formats"
OTHER_TOOLS = ROOT / "data_samples" / "other-tools"


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def allocation_log(sizes):
    return "".join(f"SrcNode {op} 1\nOutput 0 {size} {size + 56} GPU_0_bfc\n" for op, size in sizes.items())
