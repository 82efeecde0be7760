-- One row per profile file.
select run, path, format, sha256, size_bytes, used
from stored.sources
