-- One row per field and text in the JSON array `cells_json`: the text as a load stores it, or a validation error.
-- is_new is true for an item or an event kind that the file does not have.
with cleaned_names as (
    select field, cell, if(field = 'kind', nullif(cf_internal.normalize_kind(cell), ''), cf_strip_zero_decimals(cf_clean(cell))) as name
    from (select unnest(from_json(cells, '[{"field": "varchar", "cell": "varchar"}]'), recursive := true) from (select getvariable('cells_json') as cells))
)

select
    field, cell,
    case field when 'movie_id' then coalesce(known.movie_id, name) when 'user_id' then nullif(resolved_users.user_id, '') else name end as stored,
    case
        when field = 'kind' and name is not null and kinds.event_weight is null
            then format('"{0}" is not a known kind, such as view, cart or purchase. To add it, set its weight in the setting weight_{0}.', name)
        when field = 'movie_id' and name is null then 'The id must not be blank.'
        when field <> 'order_id' and (cf_is_error(name) or chr(10) in name) then format('"{}" is not a valid id: it has a line break, or is a spreadsheet error.', name)
    end as problem,
    case field when 'movie_id' then known.movie_id is null when 'kind' then kinds.is_new end is true as is_new,
    field = 'user_id' and cf_is_guest(name) as is_guest,
    field = 'user_id' and cf_is_placeholder(name) as is_placeholder
from cleaned_names
left join cf_internal.event_kinds as kinds on field = 'kind' and name = kinds.kind
left join cf_internal.known_ids as known on name = known.id
left join cf_internal.resolve_users((select list(cell) from cleaned_names where field = 'user_id')) as resolved_users using (cell);
