-- Copies from or to pageable memory go through a staging buffer, and cannot run beside compute.
-- needs: device_time
with copies as (
    select
        run, arg_max(kernel, self_time_ps) as name, sum(self_time_ps) as time_ps, sum(occurrences) as calls,
        arg_max(source_line, self_time_ps) as source_line
    from (
        select run, kernel, source_line, sum(self_time_ps) as self_time_ps, sum(occurrences) as occurrences
        from stored.op_metrics
        where side = 'device' and starts_with(kernel, 'Memcpy') and contains(kernel, 'Pageable')
        group by all
    )
    group by run
),

all_steps as (select run, count(*) as device_steps from _breakdowns group by run)

select
    run, name, source_line,
    least(time_ps / device_steps, copy_ps) as saving_ps,
    format(
        'Copies that use pageable memory take {} {} with no compute beside them, in {}.',
        time_text(saving_ps), per_step, count_text(calls / device_steps, 'call')
    ) as evidence,
    'Pin the memory (pin_memory=True in the DataLoader), and copy with non_blocking=True on a stream of its own.' as advice
from copies
join all_steps using (run)
join _run_means using (run)
