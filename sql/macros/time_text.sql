-- A time as the tables print it, for use inside a sentence.
(ps) as case
    when ps >= 999.995e9 then format('{:,.2f} s', ps / 1e12)
    when ps >= 999.995e6 then format('{:.2f} ms', ps / 1e9)
    when ps >= 999.995e3 then format('{:.2f} µs', ps / 1e6)
    else format('{:.2f} ns', ps / 1e3)
end
