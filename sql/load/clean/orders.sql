-- Fills in the missing time, user and currency of an order's lines in cf_cleaned.

-- Some shops write the time on an order's first line alone.
update cf_cleaned
set rated_at = order_time.rated_at
from (
    select order_id, min(rated_at) as rated_at
    from cf_cleaned
    where order_id in (select order_id from cf_cleaned where rated_at is null) and kind is null and coalesce(quantity, 1) > 0
    group by order_id
    having min(rated_at) = max(rated_at)
) as order_time
where cf_cleaned.rated_at is null and cf_cleaned.order_id = order_time.order_id and kind is null and coalesce(quantity, 1) > 0;

-- A row with no user gets the only user of its order. Cash registers reuse order numbers, so both rows must have
-- the same date. Returns are handled by the next statement.
update cf_cleaned
set user_id = owner.user_id
from (
    select order_id, rated_at::date as day, min(user_id) as user_id
    from cf_cleaned
    where order_id in (select order_id from cf_cleaned where user_id is null)
    group by all
    having min(user_id) = max(user_id)
) as owner
where cf_cleaned.user_id is null and cf_cleaned.order_id = owner.order_id and cf_cleaned.rated_at::date is not distinct from owner.day;

-- A return with no user gets the only user who bought the item in that order.
update cf_cleaned
set user_id = owner.user_id
from (
    select returns.line, min(purchases.user_id) as user_id
    from (from cf_lines where user_id is null and quantity < 0) as returns
    inner join (
        select order_id, movie_id, user_id from cf_lines where quantity > 0
        union all
        select order_id, movie_id, user_id from cf_stored_events where quantity > 0
    ) as purchases using (order_id, movie_id)
    group by returns.line
    having min(purchases.user_id) = max(purchases.user_id) and count(purchases.user_id) = count(*)
) as owner
where cf_cleaned.line = owner.line;

-- A guest's line gets the customer that an earlier export gave it.
update cf_cleaned
set user_id = stored.user_id
from cf_stored_events as stored
where
    cf_cleaned.user_id is null and stored.user_id is not null and cf_cleaned.order_id = stored.order_id
    and cf_cleaned.movie_id = stored.movie_id and cf_cleaned.rated_at = stored.happened_at;

-- Some shops write the currency on an order's first line alone.
update cf_cleaned
set currency = order_currency.currency
from (select order_id, min(currency) as currency from cf_cleaned where currency is not null group by order_id) as order_currency
where cf_cleaned.currency is null and cf_cleaned.order_id = order_currency.order_id;
