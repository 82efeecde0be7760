-- One row per finding: what was cut, repaired, skipped or implausible.
select run, path, line, severity, code, message
from stored.problems
