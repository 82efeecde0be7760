-- One row per TPU embedding table.
--   size_bytes: The table's 32-bit values, without the optimizer's state.
select
    run, name, num_rows, width, num_features, optimizer, learning_rate, initial_accumulator,
    num_rows * width * 4 as size_bytes
from stored.embedding_tables
