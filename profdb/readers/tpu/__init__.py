"""The messages of the `tensorflow.tpu` package."""

from profdb.readers.tpu import op_stats, pod, trace

READERS = [op_stats.READER, trace.READER, pod.TOPOLOGY_READER, pod.EMBEDDING_READER]
