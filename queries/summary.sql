-- Each run's headline figures, the op that takes the most time, and the top three findings of `profdb advise`.
-- beneath: top_findings
-- empty: The store is empty. Add runs with `profdb ingest PATH`.
with op_times as (
    select run, op, sum(coalesce(self_time_ps, time_share)) as weight
    from op_costs
    where side = main_side and for_ops and op <> '(other)'
    group by all
),

top_ops as (select run, first(op order by weight desc, op) as top_op from op_times where weight > 0 group by run),

top_findings as (
    select
        run,
        string_agg(concat(kind, ': ', name, ' (up to ' || time_text(saving_ps) || ')'), '; ' order by rank) as top_findings
    from findings
    where rank <= 3
    group by run
)

select
    run, s.device_type, devices, steps, s.step_time_ps, op_time_ps, busy_fraction, flops_utilization,
    input_fraction, peak_bytes, requested_bytes, top_op, nullif(errors, 0) as errors, flops_known_fraction, top_findings
from run_summaries as s
join runs using (run)
left join top_ops using (run)
left join top_findings using (run)
order by started_at, run
