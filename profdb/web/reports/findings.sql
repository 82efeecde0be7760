-- What is worth fixing, the largest possible saving first.
-- empty: No findings: nothing that profdb looks for would save 3% of the time.
select run, kind, name, saving_ps, saving_share, evidence, advice, source_line, line_text
from findings
order by run, rank
