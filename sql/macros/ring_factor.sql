-- How many times a collective's size each link of a ring carries.
(collective, ranks) as case
    when collective = 'all_reduce' then 2 * (ranks - 1) / nullif(ranks, 0)
    when collective in ('all_gather', 'reduce_scatter', 'all_to_all') then (ranks - 1) / nullif(ranks, 0)
    else 1
end
