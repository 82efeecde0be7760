-- Matrix products and convolutions run in 32 or 64 bits, on a GPU that is several times faster in 16.
-- needs: device_time
with totals as (
    select
        run,
        sum(time_ps) as all_ps,
        sum(path_ps * excess_share) as on_path_ps,
        sum(time_ps * excess_share) as excess_ps,
        arg_max(op_type, time_ps) as name,
        arg_max(source_line, time_ps) as source_line,
        bool_or(starts_with(coalesce(number_type, dtypes), 'float64')) as has_doubles,
        -- These kernels do without the tensor cores, which take 32-bit inputs since Ampere.
        sum(time_ps) filter (number_type = 'float32' and not regexp_matches(kernel, '^(volta|turing)|^Cijk')) as plain_ps
    from _path_work
    where category in ('matmul', 'convolution')
        and regexp_matches(coalesce(number_type, dtypes), '^t?float(32|64)')
        and not regexp_matches(coalesce(kernel, ''), '^(maxwell|kepler)')
        and not regexp_matches(coalesce(device_type, ''), '\b(G?P100|P40?|[KM]\d\d[mc]?|GTX)\b')
    group by run
)

select
    run, name, source_line,
    path_saving(on_path_ps, excess_ps, duration_ps) as saving_ps,
    format(
        'Matrix products and convolutions in {} bits take {} {}.{}',
        if(has_doubles, '32 or 64', '32'), time_text(all_ps), per_step, path_text(saving_ps)
    ) as evidence,
    case
        when framework = 'jax' then 'Compute in bfloat16, and keep the parameters in float32.'
        when framework = 'tensorflow' then 'Set keras.mixed_precision.set_global_policy("mixed_float16").'
        when framework = 'pytorch' and 2 * plain_ps > all_ps
            then 'Run the forward pass under torch.autocast, or at least set torch.set_float32_matmul_precision("high").'
        when framework = 'pytorch' then 'Run the forward pass under torch.autocast.'
        else 'Use mixed precision, as torch.autocast does.'
    end as advice
from totals
join _run_means using (run)
join runs using (run)
where chip = 'GPU'
