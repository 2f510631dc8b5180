-- Converts cf_raw, the text of the input files, to cf_parsed: typed values, with the reason for a bad row in `problem`.
-- Every kind of input passes through this script. Variables:
--   fields               the fields that the files have
--   required_movie_key   how a row must identify its movie: by 'id', by any 'name', or NULL if it need not
--   allows_guests        whether a row with no user and no rating is a guest's
--   binary_labels        maps each word of a two-point scale to 1 or 0

create or replace temp macro cf_has_field(field) as
list_contains(getvariable('fields'), field);

-- Parses an amount such as "AU $3,000.00" or "-$6.00". NULL if it is invalid, or a trillion or more.
create or replace temp macro cf_money(cell) as
case when not cf_is_error(cell) then [
    number for number in [coalesce(try_cast(cell as double), cf_parse_amount(regexp_replace(cell, '[^-\d.,]', '', 'g')))] if abs(number) < 1e12
][1] end;

create or replace temp macro cf_currency(cell) as
case when cell is not null and try_cast(cell as double) is null then coalesce(
    nullif(regexp_extract(cell, '[A-Z]{3}'), ''), map {'£': 'GBP', '€': 'EUR', '₹': 'INR'}[regexp_extract(cell, '[£€₹]')]
) end;

-- One row per spelling in `cells` (spelling, uses). A cast alone would accept inf and 4_5.
-- 3,500 is ambiguous, unless the column has other commas that must be decimal separators.
create or replace temp macro cf_read_numbers(cells, field_name) as table
with numbers as (
    select
        *,
        -- Accountants write a negative quantity as (2) or 2-.
        if(field_name = 'quantity', cf_strip_digit_grouping(regexp_replace(spelling, '^\((.*)\)$|^(.*\d)-$', '-\1\2')), spelling) as signed,
        if(
            regexp_full_match(signed, '[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?'),
            try_cast(translate(signed, ',−', '.-') as double),
            null
        ) as number,
        regexp_full_match(signed, '[-+−]?[1-9]\d{0,2},\d{3}') as may_be_thousands
    from query_table(cells)
)

select
    *,
    case
        when spelling = '#UNSAVED!' then cf_cell_error(spelling)
        when number is null then format('the {} "{}" is not a number', field_name, spelling[:40])
        when not isfinite(number) then format('the {} {} is too large', field_name, spelling[:40])
        when may_be_thousands and not bool_or(number is not null and ',' in spelling and not may_be_thousands) over ()
            then format('the comma in the {} "{}" could mark decimals or thousands', field_name, spelling)
    end as problem
from numbers;

-- Labels such as like and dislike are accepted only if the column has no numbers other than 0 and 1.
create or replace temp table cf_numbers as
with spellings as (
    select rating as spelling, count(*) as uses from cf_raw where rating is not null group by rating
),

validated_rows as (
    select
        *,
        cf_is_blank(spelling) or cf_is_unrated(spelling) as is_blank,
        if(
            coalesce(bool_and(is_blank or number in (0, 1)) filter (number is not null) over (), true),
            getvariable('binary_labels')[lower(spelling)],
            null
        ) as label_value
    from cf_read_numbers('spellings', 'rating')
)

select
    spelling,
    uses,
    if(is_blank, null, coalesce(number, label_value)) as rating,
    label_value is not null as is_binary_label,
    case
        when is_blank or label_value is not null then null
        when abs(number) > 1000000 then format('the rating {} is beyond the limit of 1,000,000', spelling[:40])
        else problem
    end as problem
from validated_rows;

create or replace temp table cf_quantities as
with spellings as (
    select distinct quantity as spelling from cf_raw where not cf_is_blank(quantity)
)

from cf_read_numbers('spellings', if(cf_has_field('rank'), 'rank', 'quantity'));

create or replace temp table cf_parsed as
with parsed_rows as (
    select
        raw.* exclude (problem, user_id, order_id, rating, rated_at, quantity, value, price, currency),
        -- In an order line, a blank or a placeholder such as N/A means a guest.
        if((cf_has_field('order') or cf_has_field('quantity')) and cf_is_blank(raw.user_id), null, raw.user_id) as user_id,
        if(cf_is_blank(raw.order_id), null, raw.order_id) as order_id,
        numbers.rating,
        quantities.number as quantity,
        coalesce(cf_money(raw.value), cf_money(raw.price) * coalesce(quantities.number, 1)) as value,
        coalesce(upper(cf_nullif_blank(raw.currency)), cf_currency(coalesce(raw.value, raw.price))) as currency,
        raw.rating as rating_text,
        if(time_format.has_dates and cf_is_null_time(raw.rated_at), null, raw.rated_at) as time_text,
        if(text_times.cell is null, cf_time(time_text, time_format.number_format, time_format.date_order), text_times.parsed_at) as rated_at,
        raw.problem as format_problem,
        coalesce(numbers.problem, quantities.problem) as number_problem
    from cf_raw as raw
    left join cf_numbers as numbers on raw.rating = numbers.spelling
    left join cf_quantities as quantities on raw.quantity = quantities.spelling
    left join (select cell, cf_time(cell, number_format, date_order) as parsed_at from cf_text_times, cf_time_format) as text_times
        on raw.rated_at = text_times.cell
    cross join cf_time_format as time_format
),

validated_rows as (
    select
        *,
        case
            when format_problem is not null then format_problem
            when cf_has_field('user') and coalesce(user_id, order_id, other_ids) is null
                and (rating is not null or not getvariable('allows_guests')) then 'there is no user'
            when movie_id is null and getvariable('required_movie_key') = 'id' then 'there is no movie'
            when coalesce(movie_id, id, title, original_title, imdb_id) is null and getvariable('required_movie_key') = 'name'
                then 'there is no movie'
            when cf_is_error(user_id) then cf_cell_error(user_id)
            when cf_is_error(movie_id) then cf_cell_error(movie_id)
            when title = '#UNSAVED!' then cf_cell_error(title)
            when contains(user_id, chr(10)) or contains(movie_id, chr(10))
                then 'an id runs over several lines; is a quote left open?'
            when number_problem is not null then number_problem
            when rated_at is null and time_text = '#UNSAVED!' then cf_cell_error(time_text)
            when rated_at is null and not cf_is_blank(time_text)
                then format('the time "{}" is not a date', time_text[:40])
        end as problem
    from parsed_rows
)

select
    * exclude (rating_text, time_text, format_problem, number_problem)
    replace (if(cf_is_error(title), null, title) as title),
    if(problem is null, null, concat_ws(', ', user_id, movie_id, id, title, rating_text, time_text)) as content
from validated_rows;
