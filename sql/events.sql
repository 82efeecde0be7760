-- One row per timeline event.
--   self_time_ps: The duration less that of the events directly inside it.
--   args: The event's arguments or stats as JSON, as in `args ->> 'correlation'`.
select
    run, host, device, source, track, name,
    start_ps + coalesce(offset_ps, 0) as start_ps,
    duration_ps, self_time_ps, id, parent_id, depth, step,
    json('{' || coalesce(array_to_string(arg_members, ','), '') || '}') as args,
    cause_id
from stored.events
left join stored.clocks using (run, host, source)
