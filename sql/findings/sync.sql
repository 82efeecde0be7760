-- The host waits for the device, and so cannot queue the work that comes next.
-- needs: host_syncs
with places as (
    select
        run, op, "call", layer, source_line,
        sum(occurrences * weight) as calls,
        sum(blocked_ps * weight) as blocked_ps,
        sum(lost_ps * weight) as lost_ps
    from host_syncs
    group by all
),

totals as (
    select
        run,
        sum(calls) as calls,
        sum(blocked_ps) as blocked_ps,
        sum(lost_ps) as saving_ps,
        first(places order by places.blocked_ps desc, op, layer) as worst
    from places
    group by run
)

select
    run,
    coalesce(worst.op, worst."call") as name,
    worst.source_line,
    saving_ps,
    format(
        'The host waits for the {} for {} {}, in {}, and then the {} waits for the host. {} of that wait is in {}.',
        chip, time_text(blocked_ps), per_step, count_text(calls, 'call'), chip, percent_text(worst.blocked_ps / blocked_ps),
        place_text(worst.op, worst."call", worst.layer, worst.source_line)
    ) as evidence,
    case
        when regexp_matches(name, '^aten::(to|_to_copy|copy_)$|Memcpy')
            then 'Copy between pinned memory and the device with non_blocking=True, and read results back less often.'
        when regexp_matches(name, '^aten::(item|is_nonzero|_local_scalar_dense)$')
            then 'Keep the value on the device, and call .item() or branch on it only every so many steps.'
        when starts_with(name, 'aten::')
            then 'This op needs a value from the device. Use a form with fixed shapes, such as torch.where for a mask.'
        when framework = 'jax' then 'Start the next step before you read or wait for the results of this one.'
        else 'Remove the synchronisation, or do it only every so many steps.'
    end as advice
from totals
join _run_means using (run)
join runs using (run)
where blocked_ps > 0
