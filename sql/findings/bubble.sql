-- The stages of a pipeline wait for each other: while it fills and drains, and for a stage that has more to do.
-- needs: collectives
with stages as (
    select
        *,
        compute_ps - median(compute_ps) over others as extra_ps,
        extra_ps / nullif(compute_ps - extra_ps, 0) as extra_share
    from _bubbles
    window others as (partition by run rows between unbounded preceding and unbounded following exclude current row)
),
totals as (
    select
        run,
        avg(bubble_ps) as saving_ps,
        first(stages order by compute_ps desc, host, device) as heaviest,
        -- Equal stages on equal devices differ by a few percent.
        coalesce(max(extra_share) >= 0.1, false) as is_uneven
    from stages
    group by run
)
select
    run,
    if(is_uneven, rank_text(heaviest.host, heaviest.device), 'pipeline') as name,
    saving_ps,
    concat(
        format('A stage of the pipeline waits for the others for {} {}, beyond the time of its transfers.', time_text(saving_ps), per_step),
        if(
            is_uneven,
            format(' The stage on {} computes for {} ({}) longer than the others.', name, time_text(heaviest.extra_ps), percent_text(heaviest.extra_share)),
            ''
        ),
        if(missing_ranks > 0, ' Some ranks have no profile, and one of them can be a slow stage.', '')
    ) as evidence,
    concat(
        if(is_uneven, 'Move layers from that stage to the others, and count the embedding and the loss as layers. ', ''),
        if(
            is_training is false,
            'Keep more micro-batches in flight, or use fewer stages.',
            'Split the batch into more micro-batches, use an interleaved or zero-bubble schedule, or use fewer stages.'
        )
    ) as advice
from totals
join _run_means using (run)
join stored.runs using (run)
join _jobs using (run)
