-- What each line of your code costs in a step: its ops with their backward pass, its Python, and its wait for input.
-- option limit = 20: Rows for each run.
-- option sort = step [step|host]: By what the line adds to the step, or by the host's own time in it.
-- section: run
-- beneath: line_text
-- hide: function_name
-- empty: No lines of code. `profdb record -- python train.py` records them.
with lines as (
    select
        run,
        coalesce(source_line, '(no line)') as source_line,
        time_ps as per_step_ps,
        time_ps / nullif(sum(time_ps) over (partition by run), 0) as step_share,
        ops_ps, backward_ps, python_ps, input_ps, idle_ps,
        if(side = 'device' or {{ sort }} = 'host', host_ps, null) as host_ps,
        op, function_name, line_text
    from line_costs
    join runs using (run)
    left join source_lines using (run, source_line)
    qualify count(line_costs.source_line) over (partition by run) > 0
),

ranked as (select *, if({{ sort }} = 'host', host_ps, per_step_ps) as amount from lines)

select * exclude (amount)
from ranked
qualify row_number() over (partition by run order by amount desc nulls last, source_line) <= {{ limit }}
order by run, amount desc nulls last, source_line
