-- One row per run whose capture lacks some or all of its accelerator's work.
select distinct run from stored.problems where is_hole(code)
