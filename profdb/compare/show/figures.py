"""The numbers in a comparison's sentences, for programs."""

from statistics import median

from profdb.compare.comparison import Comparison
from profdb.model.aliases import Row

_OF_RUNS = ("peak_bytes", "busy_fraction", "flops_utilization")


def figures_of(comparison: Comparison) -> Row:
    metric = comparison.metric
    return {
        "baseline": comparison.base.runs,
        "candidate": comparison.new.runs,
        f"base_{metric.unit}": metric.number(comparison.base.whole),
        f"new_{metric.unit}": metric.number(comparison.new.whole),
        f"net_{metric.unit}": metric.number(comparison.verdict.net),
        "drift": float(comparison.drift),
        "side": comparison.side,
        "is_per_step": comparison.is_per_step,
    }


def run_figures(comparison: Comparison) -> dict[str, tuple[float | None, float | None]]:
    """Before and after. A group's figure is its median."""
    rows = comparison.summaries

    def usual(column: str, runs: list[str]) -> float | None:
        known = [rows[run][column] for run in runs if rows[run][column] is not None]
        return median(known) if known else None

    return {
        column: (usual(column, comparison.base_runs), usual(column, comparison.new_runs))
        for column in _OF_RUNS
    }
