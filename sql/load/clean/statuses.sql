-- Sets the quantity to 0 in the canceled, failed or refunded rows of cf_cleaned, and returns the unrecognized statuses.
-- A row's statuses are joined by "|". One that starts with "@" applies to that line only, never to the whole order.
create or replace temp table cf_statuses as
with spellings as (
    select distinct unnest(string_split(status, '|')) as spelling from cf_cleaned where status <> ''
),

normalized_statuses as (
    select
        spelling,
        trim(regexp_replace(lower(regexp_replace(spelling, '(\p{Ll})(\p{Lu})', '\1 \2', 'g')), '[^\pL\pN]+', ' ', 'g'))
            as words,
        len(regexp_extract_all(words, '\b(cancel|refund|return|void|declin|fail|charge ?back|charged back|reject|denied|'
            || 'expired|abandon|fraud|reversed|trash|deleted|draft)')) as cancel_word_count
    from spellings
)

select
    spelling,
    case
        when regexp_matches(words, '\bpartial|\bpartly') then true
        when cancel_word_count > 0 and regexp_matches(words, '\b(no|not|non|request\w*|eligible|pending)\b') then null
        when regexp_matches(words, '(cancel|refund|return|charge ?back)\w* (declin|fail|reject|denied|cancel|revers)') then null
        when cancel_word_count > 0 then false
        when cf_is_blank(nullif(words, '')) or regexp_matches(words,
            '\b(paid|complete\w*|closed|deliver\w*|ship\w*|unshipped|fulfil\w*|unfulfil\w*|process\w*|pending|authori[sz]ed|'
            || 'captured|approved|confirmed|succe\w*|settled|invoiced|open|new|created|placed|received|accepted|hold|holded|'
            || 'active|done|ok|sent|dispatched|transit|packed|ready|collected|sold|purchased|ordered|awaiting)\b'
        ) then true
    end as is_valid
from normalized_statuses;

create or replace temp table cf_canceled_lines as
select rowid as row_key, line, user_id, movie_id, order_id, status
from cf_cleaned
where
    coalesce(quantity, 1) >= 0
    and list_has_any(string_split(status, '|'), (select list(spelling) from cf_statuses where not is_valid));

-- Some shops write a status on an order's first line alone.
create or replace temp table cf_canceled_orders as
select order_id, line // cf_lines_per_file() as file, min(line) as first_line
from cf_cleaned
where order_id in (select order_id from cf_canceled_lines)
group by all
having first_line in (
    select line from cf_canceled_lines
    where list_has_any(
        string_split(status, '|'), (select list(spelling) from cf_statuses where not is_valid and spelling not like '@%')
    )
);

update cf_cleaned
set quantity = 0
where coalesce(quantity, 1) > 0 and (
    rowid in (select row_key from cf_canceled_lines)
    or (
        regexp_replace(status, '@[^|]*\|?', '', 'g') = ''
        and (order_id, line // cf_lines_per_file()) in (select (order_id, file) from cf_canceled_orders)
    )
    -- In concatenated exports, the same line can appear again later as refunded.
    or exists (
        from cf_canceled_lines as later
        where
            (later.order_id, later.movie_id, later.user_id) is not distinct from
                (cf_cleaned.order_id, cf_cleaned.movie_id, cf_cleaned.user_id)
            and later.order_id is not null and later.status not like '@%' and later.line > cf_cleaned.line
            and later.line // cf_lines_per_file() = cf_cleaned.line // cf_lines_per_file()
    )
);

select ltrim(spelling, '@') from cf_statuses where is_valid is null order by 1;
