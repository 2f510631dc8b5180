-- Like parse_names.sql, for times. It is a separate script because it takes far longer to plan.
select field, cell, parsed_time::varchar as stored, case
    when (year(parsed_time) between 1 and 8999) is not true then format('Expected a time such as 2027-03-01T09:00Z; got "{}".', cell)
    when cf_date_part(cell, 1) <> cf_date_part(cell, 2) and greatest(cf_date_part(cell, 1), cf_date_part(cell, 2)) <= 12
        then format('"{}" could have the day or the month first. Use ISO 8601, as in 2027-03-01.', cell)
end as problem, false as is_new, false as is_guest, false as is_placeholder
from (
    select *, cf_time(trim(cell), if(len(cell) in (8, 14), 'compact', 'epoch'), if(cf_date_part(cell, 1) > 12, 'dmy', 'mdy')) as parsed_time
    from (select unnest(from_json(cells, '[{"field": "varchar", "cell": "varchar"}]'), recursive := true) from (select getvariable('cells_json') as cells))
);
