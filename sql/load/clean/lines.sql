-- Creates cf_lines, the valid rows of cf_cleaned in the form that views/events/lines.sql describes, and cf_rating_rows, those with a rating.
create or replace temp view cf_lines as
select
    cf_cleaned.line // cf_lines_per_file() as file,
    cf_cleaned.line,
    cf_cleaned.user_id,
    cf_cleaned.movie_id,
    cf_cleaned.rated_at as happened_at,
    kinds.kind,
    kinds.meaning,
    if(kinds.meaning = 'return', -abs(coalesce(cf_cleaned.quantity, 1)), coalesce(cf_cleaned.quantity, 1)) as quantity,
    cf_cleaned.order_id,
    cf_cleaned.event_id,
    cf_cleaned.list_id,
    null::timestamp as posted_at,
    cf_cleaned.id as sku,
    case when kinds.meaning in ('purchase', 'return') then cf_cleaned.value end as value,
    case when kinds.meaning in ('purchase', 'return') then cf_cleaned.currency end as currency
from cf_cleaned
inner join (
    select spelling, cf_kinds.*
    from cf_kind_spellings
    inner join cf_kinds on normalized_kind = cf_kinds.kind
) as kinds on cf_cleaned.kind is not distinct from kinds.spelling
where cf_cleaned.problem is null;

create or replace temp view cf_rating_rows as
select user_id, movie_id, rating, rated_at, line
from cf_cleaned
where problem is null and rating is not null and user_id is not null;
