-- What faster kernels could save. NULL for much work that a slow host hides, which is worth knowing all the same.
(on_path_ps, all_ps, step_ps) as if(on_path_ps < 0.03 * step_ps and all_ps >= 0.2 * step_ps, null, on_path_ps)
