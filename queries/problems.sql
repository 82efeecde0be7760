-- What was cut, repaired, skipped or implausible in each run's files.
-- section: run
-- wrap: message
-- empty: No problems.
select run, severity, code, message
from problems
order by run, list_position(['error', 'warning', 'info'], severity), path, line, message
