-- Why the device has no work, per step and device: each cause, and the ops, layers or lines most to blame.
-- A capture without steps counts as one step. Without an accelerator, the device is the CPU.
-- option by = op [op|layer|line|device]: What to list under each cause.
-- option limit = 3: Rows under each cause.
-- section: run
-- tree: name
-- hide: depth cause
-- empty: No idle time is known. It takes a timeline: a PyTorch trace or an XSpace.
with pieces as (
    select
        run, cause, "call", layer, source_line,
        {% if by == 'op' %} coalesce(op, "call", '(outside any op)')
        {% elif by == 'layer' %} listed_layer(layer, phase)
        {% elif by == 'line' %} coalesce(source_line, '(no line)')
        {% else %} concat_ws(' ', host, device)
        {% endif %} as name,
        idle_ps * weight as idle_ps
    from idle_steps
    where weight > 0
),

causes as (select run, cause, sum(idle_ps) as cause_ps from pieces group by all),

places as (
    select run, cause, name, place_text(null, nullif("call", name), layer, source_line) as place, sum(idle_ps) as idle_ps
    from pieces
    group by all
),

blamed as (
    select
        run, cause, name, sum(idle_ps) as idle_ps,
        if({{ by }} = 'op' and 2 * max(idle_ps) > sum(idle_ps), first(place order by idle_ps desc), null) as mostly
    from places
    group by run, cause, name
    qualify row_number() over (partition by run, cause order by sum(idle_ps) desc, name) <= {{ limit }}
),

listed as (
    select run, cause, cause as name, 0 as depth, cause_ps as idle_ps from causes
    union all by name
    select *, 1 as depth from blamed
),

lengths as (select run, avg(duration_ps) as step_ps, count(*) as devices from step_means group by run)

select
    run, name, depth, cause,
    (idle_ps * if({{ by }} = 'device' and depth = 1, devices, 1))::bigint as per_step_ps,
    per_step_ps / nullif(step_ps, 0) as step_share,
    mostly
from listed
join causes using (run, cause)
join lengths using (run)
order by run, cause_ps desc, cause, depth, idle_ps desc, name
