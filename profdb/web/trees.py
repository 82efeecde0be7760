"""Each run's op hierarchies, cut to their largest nodes."""

from collections import defaultdict

from profdb.model.aliases import Row
from profdb.query.session import Session

# A parent is never smaller than its child, so the largest nodes form a tree.
_NODES = """
    with sized as (
        select
            run, tree, t.side, names, path, depth, total_time_ps, requested_bytes, flops_utilization, time_fraction,
            coalesce(time_fraction, if(runs.side is null, requested_bytes, 0)) as size,
            coalesce(tree = 'layer' and names = string_split($layer::varchar, '/')[:len(names)], false) as is_wanted
        from op_tree as t
        join runs using (run)
        where t.side = coalesce(runs.side, t.side) and tree <> 'program'
    ),

    largest as (
        select
            count(*) filter (size > 0 or is_wanted) as nodes,
            max(requested_bytes) as all_bytes,
            unnest(
                min_by(sized, (not is_wanted, -size, depth, path), $nodes) filter (size > 0 or is_wanted),
                max_depth := 2
            )
        from sized
        group by sized.run, sized.tree, sized.side
    )

    select *, coalesce(time_fraction, requested_bytes / all_bytes, 0) as fraction
    from largest
    order by run, tree, side, depth, fraction desc, path
"""


def op_trees(session: Session, nodes: int, layer: str | None = None) -> dict[str, Row]:
    """The most telling tree of each run comes first. `layer` is kept, however small it is."""
    found: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in session.dicts(_NODES, nodes=nodes, layer=layer):
        found[row["run"]][row["tree"]].append(row)
    return {
        run: {"trees": [_flat(name, found[run][name]) for name in _telling(found[run])]}
        for run in session.records
    }


def _telling(trees: dict[str, list[Row]]) -> list[str]:
    def top(tree: str) -> dict[str, float]:
        return {node["names"][0]: node["fraction"] for node in trees.get(tree, ()) if len(node["names"]) == 1}

    in_layers = sum(fraction for name, fraction in top("layer").items() if not name.startswith("("))
    # Scopes that name transforms or gradients split a layer's work over several branches.
    is_split = any(
        "jit(" in node["names"][-1] or "gradient" in node["names"][-1]
        for node in trees["scope"][1:30]
        if node["names"]
    )
    # The scope of a recorded module is one name with dots, whose levels only its layer has.
    nested = {".".join(node["names"]) for node in trees.get("layer", ()) if len(node["names"]) > 1}
    is_flat = not nested.isdisjoint(top("scope"))
    model = ["layer", "scope"] if is_split or is_flat else ["scope", "layer"]
    order = [*model, "category"] if in_layers >= 0.3 else ["category", *model]
    return [name for name in order if top(name).keys() - {"(unknown)"}]


def _flat(tree: str, nodes: list[Row]) -> Row:
    # Where a run has only allocations, both sides have a tree. The device's comes first.
    roots = [at for at, node in enumerate(nodes) if not node["names"]]
    nodes = nodes[: roots[1]] if len(roots) > 1 else nodes
    position = {tuple(node["names"]): at for at, node in enumerate(nodes)}
    measures = ("fraction", "total_time_ps", "requested_bytes", "flops_utilization")
    return {
        "tree": tree,
        "left_out": nodes[0]["nodes"] - len(nodes),
        "name": [node["names"][-1] if node["names"] else "all" for node in nodes],
        "parent": [position.get(tuple(node["names"][:-1]), 0) if node["names"] else None for node in nodes],
        **{name: [node[name] for node in nodes] for name in measures if any(node[name] for node in nodes)},
    }
