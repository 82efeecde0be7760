-- One row per thing worth fixing in a run: one that could save 3% of a step or more, or memory that keeps growing.
--   rank: 1 for the run's largest saving.
--   kind: The name of the file in `sql/findings` that found it, such as `input` or `sync`.
--   name: The op, layer or rank concerned.
--   saving_ps: The most that a fix could save per step; per capture, if it has no steps. Savings can overlap.
--   saving_share: The saving as a part of the mean step.
--   evidence: What the capture shows.
--   advice: What to try next.
select
    run,
    row_number() over (partition by run order by saving_ps desc nulls last, kind, name) as rank,
    kind, name,
    least(saving_ps, if(saving_ps is not null, duration_ps, null))::bigint as saving_ps,
    least(saving_ps / nullif(duration_ps, 0), if(saving_ps is not null, 1, null)) as saving_share,
    evidence, advice
from _all_findings
left join _run_means using (run)
where saving_ps is null or saving_ps >= 0.03 * duration_ps
