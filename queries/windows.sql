-- Each later window of a recording beside its first, with the lines of code whose time changed most.
-- option limit = 3: Lines under each window.
-- section: run
-- tree: name
-- hide: depth first_step
-- empty: No later windows. `profdb record` takes one when the steps get slower, and with --every.
with whole as (
    select
        l.run, l.first_step, 0 as depth,
        format('steps {} to {}', l.first_step, l.last_step) as name,
        l.reason,
        f.step_time_ps as first_ps,
        l.step_time_ps as later_ps,
        l.step_time_ps - f.step_time_ps as net_ps
    from windows as l
    join windows as f on f.run = l.run and l.is_later and not f.is_later
),

parts as (
    select
        run, first_step, 1 as depth,
        coalesce(source_line, '(no line)') as name,
        coalesce(cause, op) as reason,
        first_ps, later_ps, net_ps, line_text
    from window_changes
    left join source_lines using (run, source_line)
    qualify row_number() over (partition by run, first_step order by abs(net_ps) desc, name, reason) <= {{ limit }}
)

select run, first_step, depth, name, reason as why, first_ps, later_ps, net_ps, line_text
from (from whole union all by name from parts)
order by run, first_step, depth, abs(net_ps) desc, name
