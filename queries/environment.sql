-- The hardware, the settings that the profile states, and the run's tags.
-- section: run
-- empty: These runs state no hardware or settings, and have no tags.
with facts as (
    select run, 1 as place, 'hardware' as kind, device_type as setting, count(*)::varchar as value
    from devices
    where device_type is not null
    group by all
    union all
    select run, 2, 'setting', setting, string_agg(distinct value, ', ' order by value)
    from environment
    group by all
    union all
    select run, 3, 'tag', unnest(map_keys(tags)), unnest(map_values(tags))
    from runs
)

select run, kind, setting, value
from facts
order by run, place, setting
