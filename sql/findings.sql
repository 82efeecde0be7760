-- One row per thing worth fixing in a run: one that could save 3% of a step or more, a fault of memory or a graph break.
-- If the capture lacks kernels, the findings that depend on its times are left out.
--   rank: 1 for the run's largest saving. Running out of memory comes before all.
--   kind: The name of the file in `sql/findings` that found it, such as `input` or `sync`.
--   name: The op, layer or rank concerned.
--   saving_ps: The most that a fix could save per step, or per capture without steps. NULL if that is unknown.
--   saving_share: The saving as a part of the mean step.
--   evidence: What the capture shows.
--   advice: What to try next.
--   source_line: The line of the user's code that it is most about, where the run has lines.
select
    run,
    row_number() over (partition by run order by kind <> 'out-of-memory', saving_ps desc nulls last, kind, name) as rank,
    kind, name,
    if(saving_ps > duration_ps, duration_ps, saving_ps)::bigint as saving_ps,
    if(saving_ps > duration_ps, duration_ps, saving_ps) / nullif(duration_ps, 0) as saving_share,
    evidence, advice, source_line, line_text
from _all_findings
left join source_lines using (run, source_line)
where (saving_ps is null or saving_ps >= 0.03 * duration_ps)
    and (
        kind in ('memory-growth', 'out-of-memory', 'graph-break', 'slowdown', 'periodic-stall')
        or run not in (select run from stored.runs where has_holes)
    )
