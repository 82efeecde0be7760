-- One row per setting that a profile states about its job, software or capture.
select distinct run, host, device, setting, value
from stored.environment
