"""The kinds of op that a run spends most time on, and how near each comes to the hardware's peak."""

from profdb.model.units import percent_text, time_text
from profdb.query.session import Session

_LARGEST = """
    with costs as (
        select
            case
                when category = 'communication' then 'collectives'
                when op_type = '(compiled code)' or op = kernel then category || ' kernels'
                else op_type
            end as name,
            sum(self_time_ps * weight) as time_ps,
            sum(flops * weight) as flops,
            sum(bytes_accessed * weight) as bytes_accessed,
            arg_max(coalesce(number_type, split_part(dtypes, ' ', 1)), self_time_ps) as number_type
        from stored.op_steps as o
        join _step_weights as w on (w.host, w.device, w.source, w.step) is not distinct from
            (o.host, o.device, o.source, o.step)
        where side = (select side from runs) and op <> '(other)'
        group by name
    ),
    peaks as (
        select max(peak_flops_per_s) as peak_flops_per_s, max(peak_bytes_per_s) as peak_bytes_per_s
        from devices
        where (device = 'CPU') = (select side = 'host' from runs)
    )
    select
        name, time_ps, number_type,
        flops * 1e12 / time_ps / peak_flops_per_s,
        bytes_accessed * 1e12 / time_ps / peak_bytes_per_s
    from costs, peaks
    where time_ps > 0
    order by time_ps desc, name
    limit 3
"""


def largest_costs(session: Session, step_ps: float) -> str | None:
    """`session` holds one run."""
    costs = [
        f"{name} {time_text(time_ps)} ({percent_text(time_ps / step_ps)}{_from_peak(*rates)})"
        for name, time_ps, *rates in session.rows(_LARGEST)
    ]
    return f"Largest costs: {'; '.join(costs)}." if costs and step_ps else None


def _from_peak(number_type: str | None, of_flops: float | None, of_bandwidth: float | None) -> str:
    rates = []
    if of_flops:
        in_type = f" in {number_type}" if number_type and "16" not in number_type else ""
        rates.append(f"{percent_text(of_flops)} of the peak 16-bit flops{in_type}")
    if of_bandwidth:
        # A cache lets an op move more than main memory could.
        rates.append(
            f"{percent_text(of_bandwidth)} of the peak bandwidth" if of_bandwidth <= 1 else "cache speed"
        )
    return f", at {' and '.join(rates)}" if rates else ""
