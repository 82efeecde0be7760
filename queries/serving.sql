-- An inference server's steps by kind and batch size: their time, their tokens a second, and where the time goes.
-- The tail is the 95th percentile. `between` is the usual time from a step's end to the next one's start.
-- section: run
-- beneath: categories
-- empty: No steps of a server. They come from the markers of vLLM, SGLang and TensorRT-LLM, and from `generate()`.
with batches as (
    select
        run, kind, requests,
        count(*) as steps,
        avg(tokens) as tokens,
        median(duration_ps)::bigint as median_ps,
        quantile_cont(duration_ps, 0.95)::bigint as tail_ps,
        sum(tokens) * 1e12 / nullif(sum(duration_ps) filter (tokens is not null), 0) as tokens_per_s,
        sum(busy_ps) / nullif(sum(duration_ps), 0) as busy_fraction,
        nullif(median(between_ps)::bigint, 0) as between_ps
    from serving_steps
    group by run, kind, requests
),

by_category as (
    select s.run, kind, requests, category, sum(self_time_ps) as time_ps
    from op_steps as o
    join steps as s on s.run = o.run and (s.host, s.source, s.side, s.step) is not distinct from
        (o.host, o.source, o.side, o.step) and (s.device = o.device or s.side = 'host')
    where kind not in ('train', 'forward')
    group by all
),

shares as (
    select run, kind, requests, string_agg(category || ' ' || percent_text(share), ', ' order by share desc) as categories
    from (select *, time_ps / sum(time_ps) over (partition by run, kind, requests) as share from by_category)
    where share >= 0.01
    group by run, kind, requests
)

select b.* replace (round(tokens)::bigint as tokens), categories
from batches as b
left join shares as s on (s.run, s.kind) = (b.run, b.kind) and s.requests is not distinct from b.requests
order by b.run, b.kind, b.requests
