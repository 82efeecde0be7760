-- A mean count with its noun, such as `1 call` or `1,410 kernels`.
(amount, noun) as format('{:,} {}{}', greatest(round(amount), 1)::bigint, noun, if(amount >= 1.5, 's', ''))
