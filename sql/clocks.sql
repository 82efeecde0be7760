-- One row per rank that began to record after another. The other views add this offset to its times,
-- so that a job's ranks are on one clock. The Parquet files count from each rank's own start.
select run, host, source, offset_ps
from stored.clocks
