-- The work and waiting that decide how long a step takes, per step and device. Speeding up anything else saves nothing.
-- The path leads through host threads, launches, streams and synchronisations, and adds up to the step.
-- option by = op [op|layer|phase]: What to list under each activity.
-- option step: One step's number. By default, the mean of the counted steps.
-- option limit = 5: Rows under each activity.
-- section: run
-- tree: name
-- hide: depth activity
-- empty: No critical path is known. It takes a timeline, and --step takes a number that `report steps` lists.
with chosen as (
    select
        run, activity, duration_ps,
        {% if by == 'op' %} coalesce(op, '(outside any op)')
        {% elif by == 'layer' %} listed_layer(layer, phase)
        {% else %} coalesce(phase, '(no phase)')
        {% endif %} as name,
        {% if step is none %} weight
        {% else %} 1 / count(distinct (host, device, source)) over (partition by run)
        {% endif %} as part
    from critical_path
    where {% if step is none %} weight > 0 {% else %} step::varchar = {{ step }}::varchar {% endif %}
),

named as (select run, activity, name, sum(duration_ps * part) as time_ps from chosen group by all),

activities as (
    select run, activity, sum(time_ps) as activity_ps, sum(activity_ps) over (partition by run) as step_ps
    from named
    group by run, activity
),

listed as (
    select run, activity, activity as name, 0 as depth, activity_ps as time_ps from activities
    union all by name
    (
        select *, 1 as depth
        from named
        qualify row_number() over (partition by run, activity order by time_ps desc, name) <= {{ limit }}
    )
)

select run, name, depth, activity, time_ps::bigint as per_step_ps, time_ps / nullif(step_ps, 0) as step_share
from listed
join activities using (run, activity)
order by run, activity_ps desc, activity, depth, time_ps desc, name
