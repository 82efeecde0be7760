-- The sentence that goes with `path_saving`.
(saving_ps) as if(saving_ps is null, ' They are off the critical path, so a fix saves time only once the rest keeps up.', '')
