-- A member of a job as people call it: `rank 3`, or a machine and its device.
(host, device) as if(starts_with(host, 'rank'), host, concat_ws(' ', host, device))
