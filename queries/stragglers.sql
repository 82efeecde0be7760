-- The devices that the others wait for, and what each was doing meanwhile. Times are per step.
-- Where all are alike, none is named.
-- option all = no [no|yes]: Whether to list every device.
-- section: run
-- beneath: doing
-- empty: No straggler: no device is clearly later than the rest. --all yes lists them.
select
    run, host, device, late_ps, late_fraction, compute_ps, communication_ps, evidence, is_straggler,
    if(is_straggler, 'It spends ' || time_text(extra_ps) || ' a step more than the others ' || doing || '.', null) as doing
from stragglers
where is_straggler or {{ all }} = 'yes'
order by run, late_ps desc, host, device
