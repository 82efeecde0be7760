-- The device copies, or waits for a copy, with no compute beside it. Pageable memory has a finding of its own.
-- needs: device_time
with copies as (
    select
        run,
        coalesce(kernel, regexp_replace(op, '\.\d+$', '')) as name,
        sum(self_time_ps) as time_ps,
        arg_max(source_line, self_time_ps) as source_line,
        time_ps / sum(time_ps) over (partition by run) as copies_share
    from stored.op_metrics
    where side = 'device' and (category = 'memory copy' or starts_with(category, 'copy-'))
    group by run, name
    qualify row_number() over (partition by run order by time_ps desc, name) = 1
)

select
    run, name, source_line,
    copy_ps as saving_ps,
    format(
        'Copies take {} {} with no compute beside them. {} of all copying is in {}.',
        time_text(copy_ps), per_step, percent_text(copies_share), name
    ) as evidence,
    case
        when starts_with(name, 'copy-')
            then 'Look these up in `profdb report top-ops`. If they move arrays to or from the host, keep those on the device.'
        when regexp_matches(name, 'DtoD|D2D|Memset') then 'Find their ops in `profdb report kernels`, and update in place.'
        else 'Keep the data on the device, or copy it on a stream of its own while the step computes.'
    end as advice
from copies
join _run_means using (run)
where not contains(name, 'Pageable') and copy_ps >= 0.05 * duration_ps
