"""An op's or a layer's amount in each run."""

from collections import defaultdict
from fnmatch import fnmatchcase
from functools import lru_cache

from profdb.compare.load.calls import call_of
from profdb.compare.load.metrics import TIME, Metric
from profdb.model.errors import unknown
from profdb.model.layers import enclosing, lies_in
from profdb.query.session import Session

_OPS = """
    select distinct program is not null as is_instruction, op, op_type, kernel, category
    from stored.op_metrics where op is not null
    union select false, op, op_type, null, category from stored.framework_ops
    union select false, coalesce(op, source_line), op_type, null, null from stored.allocations where $with_allocations
"""
_BY_STEP = """
    with counted as (
        select *, count(*) over (partition by run) as steps from _compared_steps semi join runs using (run, side)
    )

    select c.run, listed_layer(layer, phase), sum(amount / devices / steps)
    from _step_calls as c
    join counted as s on (c.run, c.side) = (s.run, s.side) and c.step is not distinct from s.step
    where $ops is null or op in (select unnest($ops::varchar[]))
    group by all
"""
_IN_TOTAL = """
    with chosen as (
        select a.*, r.steps from _total_calls as a join runs as r using (run)
        where metric = $metric and if($by_layer, for_layers, for_ops) and (a.side = r.side or $metric <> 'time')
            and ($ops is null or op in (select unnest($ops::varchar[])) or op_type = $op)
        qualify a.side = r.side or not bool_or(coalesce(a.side = r.side, false)) over (partition by run)
    ),
    owners as (select run, side, count(distinct (host, device)) as owners from chosen group by all)

    select run, listed_layer(layer, phase), sum(amount / coalesce(device_steps, owners * coalesce(steps, 1)))
    from chosen join owners using (run, side) left join _divisors using (run, side)
    group by all
"""
_KNOWN = "select distinct op, layer from op_costs"


def part_by_run(
    session: Session, metric: Metric, op: str | None = None, layer: str | None = None
) -> dict[str, float]:
    """Per step and device. Names can be globs; a layer holds those beneath it."""
    ops = _ops(session, metric, op) if op else None
    if op and not ops and not layer and any(_holds(op, known) for known in _known(session)["layer"]):
        op, ops, layer = None, None, op
    by_layer = _by_layer(session, metric, op, ops, is_by_layer=bool(layer))
    if layer:
        chosen = {run: [name for name in amounts if _holds(layer, name)] for run, amounts in by_layer.items()}
        values = {run: sum(by_layer[run][name] for name in names) for run, names in chosen.items() if names}
    else:
        values = {run: sum(amounts.values()) for run, amounts in by_layer.items()}
    if not values:
        _require_known(session, op, layer)
    return values


def _by_layer(
    session: Session, metric: Metric, op: str | None, ops: list[str] | None, is_by_layer: bool
) -> dict[str, dict[str, float]]:
    stepped = {
        run for run, record in session.records.items() if "op_steps" in record.files and metric == TIME
    }
    rows = session.narrowed(list(stepped)).rows(_BY_STEP, ops=ops) if stepped else []
    if rest := [run for run in session.records if run not in stepped]:
        params = {"metric": metric.name, "by_layer": is_by_layer, "ops": ops, "op": op}
        rows += session.narrowed(rest).rows(_IN_TOTAL, **params)
    amounts: dict[str, dict[str, float]] = defaultdict(dict)
    for run, layer, amount in rows:
        amounts[run][layer] = amount
    return amounts


def _ops(session: Session, metric: Metric, name: str) -> list[str]:
    """The ops that have this name, type or family, or are this kind of collective."""
    ops = set()
    for row in session.dicts(_OPS, with_allocations=metric != TIME):
        if op := row["op"]:
            call = call_of(defaultdict(lambda: None, row))
            if name in (op, call.op_type, call.op) or fnmatchcase(op, name):
                ops.add(op)
    return sorted(ops)


@lru_cache(2**14)
def _holds(name: str, layer: str) -> bool:
    # PyTorch writes `layers.2.mlp` for `layers.2/mlp`.
    return lies_in(*(each.replace(".", "/") for each in (layer, name))) or fnmatchcase(
        f"{layer}/", f"{name}/*"
    )


def _known(session: Session) -> dict[str, list[str]]:
    rows = session.narrowed(list(session.records)[-20:]).rows(_KNOWN)
    layers = {outer for _, layer in rows if layer for outer in enclosing(layer)}
    return {"op": sorted({op for op, _ in rows}), "layer": sorted(layers)}


def _require_known(session: Session, op: str | None, layer: str | None) -> None:
    for kind, name in (("op", op), ("layer", layer)):
        if name and name not in (known := _known(session)[kind]):
            raise unknown(kind, name, known)
