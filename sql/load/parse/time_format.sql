-- The distinct non-numeric times. They are slow to parse, and the lines of an order share one.
create or replace temp table cf_text_times as
select rated_at as cell, min(line) as line
from cf_raw
where try_cast(rated_at as double) is null and rated_at is not null
group by cell;

-- One row: the file's time format, detected from the whole column. The variable date_order is 'dmy', 'mdy', or NULL to detect it.
-- ambiguous_date is a date whose day and month order the file does not determine.
create or replace temp table cf_time_format as
with times as (
    select
        line,
        cell,
        try_cast(replace(cell, ',', '.') as double) as number,
        if(number is null, cf_date_part(cell, 1), null) as first_part,
        if(number is null, cf_date_part(cell, 2), null) as second_part
    from (from cf_text_times union all select rated_at, line from cf_raw where try_cast(rated_at as double) is not null)
    where not cf_is_null_time(cell)
),

stats as (
    select
        count(*) as cell_count,
        count(number) as number_count,
        count(*) filter (abs(number) < 1e8) as small_number_count,
        count(*) filter (
            number between 19000101 and 21001231 or number between 19000101e4 and 21001232e4
            or number between 19000101e6 and 21001232e6
        ) as compact,
        count(*) filter (number between 1900 and 2100) as year_count,
        count(*) filter (number between 20000 and 70000) as serial_count,
        count(*) filter (first_part > 12 and second_part <= 12) > 0 as has_day_first,
        count(*) filter (second_part > 12 and first_part <= 12) > 0 as has_month_first,
        min((line, cell)) filter (first_part <> second_part and greatest(first_part, second_part) <= 12) as first_ambiguous
    from times
)

-- A few numbers that fit no format, or one among three or more, become bad rows and do not affect detection.
select
    case
        when greatest(compact, year_count, serial_count) <= number_count / 2
            or greatest(compact, year_count, serial_count) < least(0.95 * number_count, number_count - 1) then 'epoch'
        when compact > number_count / 2 then 'compact'
        when year_count > number_count / 2 then 'year'
        else 'spreadsheet'
    end as number_format,
    -- A column of small numbers holds sequence numbers, not dates, so its 0 is the first one and not a missing time.
    cell_count > 0 and (number_format <> 'epoch' or small_number_count < cell_count / 2) as has_dates,
    coalesce(getvariable('date_order'), if(has_day_first, 'dmy', 'mdy')) as date_order,
    if(getvariable('date_order') is null and has_day_first = has_month_first, first_ambiguous, null) as ambiguous_date
from stats;

select ambiguous_date[1] as line, ambiguous_date[2] as cell from cf_time_format where ambiguous_date is not null;
