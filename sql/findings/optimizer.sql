-- PyTorch's optimizer passes over the parameters once for each of its ops. A fused one needs a single pass.
with on_path as (
    select run, op, activity, sum(duration_ps * weight) as time_ps
    from critical_path
    where phase = 'optimizer' and activity in ('compute', 'copy', 'host', 'python', 'launch', 'queued')
    group by all
),

-- A trace that does not name its optimizer is taken to use one of the common four.
kinds as (
    select
        run,
        min(value) as optimizer,
        optimizer in ('Adam', 'AdamW', 'Adagrad', 'SGD') as has_fused_form,
        optimizer in ('Adadelta', 'Adafactor', 'Adamax', 'ASGD', 'NAdam', 'RAdam', 'RMSprop', 'Rprop') as has_batched_form
    from environment
    where setting = 'optimizer'
    group by run
),

paths as (select run, sum(time_ps) as path_ps from on_path group by run),

ops as (
    select
        run, op, sum(self_time_ps) as time_ps, sum(occurrences) as calls,
        arg_max(source_line, self_time_ps) as source_line
    from stored.op_metrics
    join (select run, side from _run_means) using (run, side)
    where phase = 'optimizer' and starts_with(op, 'aten::')
    group by all
),

updates as (
    select
        run,
        sum(calls) / any_value(device_steps) as calls,
        -- A fused update still reads and writes every parameter, as the longest of these ops does.
        max(time_ps) / any_value(device_steps) as one_pass_ps,
        arg_max(source_line, time_ps) as source_line,
        bool_or(contains(op, '_foreach_')) as is_batched
    from ops
    join (select run, count(*) as device_steps from _breakdowns group by run) using (run)
    group by run
    having not bool_or(contains(op, 'fused')) and count(*) > 1
)

select
    run,
    coalesce(optimizer, 'optimizer') || '.step' as name,
    source_line,
    path_ps - one_pass_ps as saving_ps,
    format(
        'The update takes {} {} on the critical path, in {}. One pass over the parameters takes about {}.',
        time_text(path_ps), per_step, count_text(calls, if(chip = 'CPU', 'op', 'kernel')), time_text(one_pass_ps)
    ) as evidence,
    if(
        has_fused_form is not false,
        'Use the optimizer of torch.optim with fused=True.',
        'Make the optimizer with foreach=True.'
    ) as advice
from updates
join paths using (run)
join _run_means using (run)
left join kinds using (run)
where has_fused_form is not false or (has_batched_form and not is_batched)
