-- `_op_costs` with the terms of utilization, which add up: it is `sum(ideal) / sum(weight)`.
-- They are in picoseconds, or in shares of all time for an op_profile that has no raw values.
with run_peaks as (
    -- For ops that are totals over all cores.
    select run, max(peak_flops_per_s) as run_flops, max(peak_bytes_per_s) as run_bytes
    from devices
    group by run
),

with_peaks as (
    select
        c.*,
        if(side = 'device' or c.device = 'CPU', coalesce(d.peak_flops_per_s, if(side = 'device', run_flops, null)), null)
            as peak_flops_per_s,
        if(side = 'device' or c.device = 'CPU', coalesce(d.peak_bytes_per_s, if(side = 'device', run_bytes, null)), null)
            as peak_bytes_per_s
    from _op_costs as c
    left join devices as d on d.run = c.run and d.host is not distinct from c.host and d.device = c.device
    left join run_peaks on run_peaks.run = c.run
)

select
    *,
    coalesce(hbm_bytes, bytes_accessed) as main_memory_bytes,
    coalesce(self_time_ps, time_share) as weight,
    coalesce(normalized_time_ps, weight) as flops_weight,
    coalesce(
        coalesce(normalized_flops, flops) * 1e12 / nullif(peak_flops_per_s, 0),
        flops_share * weight / nullif(time_share, 0)
    ) as flops_ideal,
    coalesce(
        main_memory_bytes * 1e12 / nullif(peak_bytes_per_s, 0), bandwidth_share * weight / nullif(time_share, 0)
    ) as bandwidth_ideal
from with_peaks
