-- torch.compile ends a graph, runs Python, and starts another. Nothing in one run tells what that costs.
-- needs: graph_breaks
with breaks as (
    select
        *,
        count(*) over (partition by run) as all_breaks,
        row_number() over (partition by run order by source_line is null, source_line, place) as number
    from graph_breaks
)

select
    run,
    coalesce(source_line, place) as name,
    null as saving_ps,
    source_line,
    concat(
        'torch.compile has a graph break',
        if(place is distinct from source_line, ' in ' || place, ' here'),
        ' (' || nullif(rtrim(reason, '.'), '') || ')',
        ', so it cannot fuse or replay across it.',
        if(number = 1 and all_breaks > 3, format(' The view `graph_breaks` has all {}.', all_breaks), '')
    ) as evidence,
    case
        when regexp_matches(reason, '(?i)item\b|tolist|data.dependent|generic_jump|numpy')
            then 'Keep the value in a tensor, as torch.where and torch._assert_async do, or read it outside the compiled code.'
        when regexp_matches(reason, '(?i)print|logg')
            then 'Move the output out of the compiled code.'
        else 'Run with TORCH_LOGS=graph_breaks for the whole reason. With fullgraph=True, a break is an error.'
    end as advice
from breaks
where number <= 3
