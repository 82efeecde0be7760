-- The time of one op, or of one layer with those beneath it, over each run's whole capture.
-- option op: Its name.
-- option layer: Its path.
select run, started_at, sum(self_time_ps)::bigint as time_ps
from op_costs
join runs using (run)
where op_costs.side = main_side
    and if({{ op }}::varchar is null, for_layers and starts_with(layer_name || '/', {{ layer }}::varchar || '/'), for_ops and op = {{ op }})
group by run, started_at
having sum(self_time_ps) is not null
order by started_at, run
