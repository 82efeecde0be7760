-- One row per device that did work. Peaks come from the store's `peaks.csv`, else a built-in table, else the
-- profile. A TPU states its own, which come before the table's.
with merged as (
    -- A topology knows a core's number but not its host or name.
    select
        run,
        max(host) as host,
        first(device order by device_type is null, device) as device,
        max(device_type) as device_type,
        max(peak_flops_per_s) as peak_flops_per_s,
        max(peak_bytes_per_s) as peak_bytes_per_s,
        max(memory_bytes) as memory_bytes,
        max(coordinates) as coordinates,
        core
    from stored.devices as d
    where d.device not like '% SparseCore%'
    group by run, core, if(core is null, d.host, null), if(core is null, d.device, null)
),

listed as (
    select
        types.device_type,
        arg_min(p.peak_flops_per_s, p.rowid) filter (p.is_users) as users_flops,
        arg_min(p.peak_bytes_per_s, p.rowid) filter (p.is_users) as users_bytes,
        arg_min_null(p.peak_flops_per_s, p.rowid) filter (not p.is_users) as known_flops,
        arg_min_null(p.peak_bytes_per_s, p.rowid) filter (not p.is_users) as known_bytes
    from (select distinct device_type from merged) as types
    join stored.device_peaks as p on regexp_matches(types.device_type, p.device_type)
    group by all
)

select
    run, host, device, device_type,
    coalesce(users_flops, if(device_type like 'TPU%', peak_flops_per_s, null), known_flops, peak_flops_per_s)
        as peak_flops_per_s,
    coalesce(users_bytes, if(device_type like 'TPU%', peak_bytes_per_s, null), known_bytes, peak_bytes_per_s)
        as peak_bytes_per_s,
    memory_bytes, coordinates, core
from merged
left join listed using (device_type)
