-- One row per run: what its tags state of its batch, and of how its ranks divide the work.
--   whole: The batch of the whole job for one update. `plain` is a `batch_size`, and `own` one device's micro-batch.
--   parts: The micro-batches of one update.
with settings as (
    select run, key, regexp_replace(lower(key), '.*[./]', '') as setting, try_cast(value as double) as amount
    from (select run, unnest(map_entries(tags), max_depth := 2) from stored.runs)
    where amount > 0 and not regexp_matches(lower(key), '(^|[._/])(eval|val|valid|validation|test)[._/]')
),
stated as (
    select
        run,
        arg_min(amount, key) filter (setting = 'samples_per_step') as per_step,
        arg_min(amount, key) filter (regexp_full_match(setting, '(global|total|effective)_(train_)?batch(_size)?')) as whole,
        arg_min(amount, key) filter (regexp_full_match(setting, '(train_)?batch(_size)?')) as plain,
        arg_min(amount, key) filter (regexp_full_match(setting, '(per_device|micro)_(train_)?batch_size')) as own,
        arg_min(amount, key) filter (regexp_full_match(setting, 'grad(ient)?_accum(ulation)?(_steps)?|accumulate_grad_batches'))
            as parts,
        arg_min(amount, key) filter (regexp_full_match(setting, 'seq(uence)?_len(gth)?')) as length,
        arg_min(amount, key) filter (regexp_full_match(setting, '(data_parallel|dp)_(size|degree)')) as data_ranks,
        arg_min(amount, key) filter (regexp_full_match(setting, '(tensor(_model)?_parallel|tp)(_size|_degree)?')) as tensor_ranks,
        arg_min(amount, key) filter (regexp_full_match(setting, '(pipeline(_model)?_parallel|pp)(_size|_degree)?')) as stages,
        arg_min(amount, key) filter (regexp_full_match(setting, '(context_parallel|cp)(_size|_degree)?|(sequence_parallel|sp)_size'))
            as context_ranks
    from settings
    group by run
)
select run, stated.* exclude (run) from stored.runs left join stated using (run)
