-- Where the host was, such as `aten::item in loss at train.py:40`; NULL if nothing is known.
(op, inner_call, layer, source_line) as nullif(
    concat_ws(
        ' ',
        coalesce(op || ' (' || inner_call || ')', op, inner_call),
        'in ' || if(length(layer) > 60, regexp_replace(layer, '^.*/', '…/'), layer),
        'at ' || source_line
    ),
    ''
)
