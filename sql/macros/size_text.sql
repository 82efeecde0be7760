-- A size as the tables print it, for use inside a sentence.
(bytes) as case
    when bytes >= 999.995e6 then format('{:,.2f} GB', bytes / 1e9)
    when bytes >= 999.995e3 then format('{:.2f} MB', bytes / 1e6)
    when bytes >= 999.995 then format('{:.2f} kB', bytes / 1e3)
    else format('{:.0f} B', bytes::double)
end
