"""Whether two runs are the same job, so that a verdict on them means something."""

from collections import Counter

from profdb.compare.load.calls import WORK
from profdb.compare.load.metrics import MEMORY
from profdb.compare.load.mix import is_served
from profdb.compare.load.products import are_of_one_model, products_of
from profdb.compare.load.runs import Loader
from profdb.compare.thresholds import MOST
from profdb.compare.work.sides import Side
from profdb.model.layers import NO_LAYER
from profdb.query.coverage import hole_in


def why_incomparable(
    loader: Loader, base: Side, new: Side, baseline: list[str], has_like_steps: bool
) -> str | None:
    run, records = new.samples[-1].run, loader.session.records
    own, side = records[run.name].summary, loader.side_of([*baseline, run.name])
    for name in (run.name, *baseline) if loader.metric != MEMORY else ():
        if records[name].summary.has_holes:
            return f"Run {name} cannot be judged. {hole_in(loader.session, name)}"
    for other in loader.runs(baseline, side).values():
        theirs, cannot = records[other.name].summary, f"Run {run.name} cannot be compared with {other.name}"
        if own.missing_ranks > theirs.missing_ranks:
            return (
                f"{cannot}: it lacks {own.missing_ranks} of its ranks. `profdb report problems` says which."
            )
        is_per_step = loader.runs([run.name], side)[run.name].is_per_step, other.is_per_step
        facts = {
            "framework": (own.framework, theirs.framework),
            "hardware": (own.device_type, theirs.device_type),
            "side": (own.side, theirs.side),
            "step count": tuple("known" if each else "unknown" for each in is_per_step),
            f"number of {'devices' if side == 'device' else 'ranks'}": (
                run.devices + own.missing_ranks,
                other.devices + theirs.missing_ranks,
            ),
        }
        for fact, (first, second) in facts.items():
            if first and second and first != second:
                return f"{cannot}: the {fact} differs ({first} and {second}). Narrow --baseline."
    cannot = f"Run {run.name} cannot be compared with {base.runs[-1]}"
    if is_served(run) and is_served(base.samples[-1].run) and not has_like_steps:
        return f"{cannot}: they have no steps of the same kind and size. Send both servers the same requests."
    products = (products_of(each.samples[-1], loader.calls.items) for each in (new, base))
    if are_of_one_model(*products) is False and not _share_their_layers(loader, base, new):
        return f"{cannot}: their products differ in weights, number and flops, as in another model. Narrow --baseline."
    return None


def _share_their_layers(loader: Loader, base: Side, new: Side) -> bool:
    """Then one is the other, made wider and deeper."""
    times = [Counter[str](), Counter[str]()]
    for own, side in zip(times, (base, new), strict=True):
        for code, amount in zip(side.samples[-1].call.tolist(), side.samples[-1].mean.tolist(), strict=True):
            call = loader.calls.items[code]
            own[call.layer] += round(amount) * (call.kind in WORK)
    shared = (times[0].keys() & times[1].keys()) - {NO_LAYER}
    return all(sum(own[layer] for layer in shared) > MOST * own.total() for own in times)
