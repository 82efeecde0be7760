-- One row per place at which torch.compile has ended a graph, up to the end of a recording's first window.
--   place: The innermost line of any code, which may be a library's.
--   reason: The first line of PyTorch's explanation.
select run, source_line, place, min(reason) as reason
from stored.graph_breaks
group by run, source_line, place
