-- What work is listed under: its layer, else a phase that lies outside the model.
(layer, phase) as coalesce(layer, if(phase in ('optimizer', 'input', 'compile'), '(' || phase || ')', '(no layer)'))
