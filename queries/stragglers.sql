-- The devices that the others wait for. Where all are alike, none is named.
-- option all = no [no|yes]: Whether to list every device.
-- section: run
-- empty: No straggler: no device is clearly later than the rest. --all yes lists them.
select run, host, device, late_ps, late_fraction, compute_ps, communication_ps, evidence, is_straggler
from stragglers
where is_straggler or {{ all }} = 'yes'
order by run, late_ps desc, host, device
