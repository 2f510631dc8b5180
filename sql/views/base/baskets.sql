-- One row per basket and movie in it, by integer keys. A basket is an order or a session where there are any, and
-- else a user's liked movies. Where there are purchases in orders, only purchases count.
create or replace view cf_internal.basket_lines as
with order_events as (
    select events.user_id, events.order_id, events.movie_id, events.is_purchase
    from cf_internal.effective_events as events
    left join main.ratings on events.user_id = ratings.user_id and events.movie_id = ratings.movie_id
    where events.order_id is not null and events.event_weight > 0 and (events.user_id is null or ratings.user_id is not null)
),

lines as materialized (
    select distinct concat(user_id, chr(31), order_id) as basket_id, movie_id, true as is_order
    from order_events
    where is_purchase or not exists (from order_events where is_purchase)
    union all
    select user_id, movie_id, false
    from cf_internal.pairs, cf_internal.scale
    where not is_disliked and (rating is null or rating >= scale.liked) and not exists (from order_events)
),

baskets as (
    select basket_id, (row_number() over (order by basket_id))::integer as basket, count(*) over () as all_baskets
    from (select distinct basket_id from lines)
),

items as (
    select movie_id, (row_number() over (order by movie_id))::integer as item from (select distinct movie_id from lines)
)

select baskets.basket, items.item, lines.movie_id, lines.is_order, baskets.all_baskets
from lines
inner join baskets using (basket_id)
inner join items using (movie_id);

-- One row per basket in `lines`, with its items.
create or replace macro cf_internal.items_by_basket(lines) as table
select basket, list(item) as items from query_table(lines) group by basket;

-- One row per item in `lines`, with its baskets.
create or replace macro cf_internal.baskets_by_item(lines) as table
select
    item,
    any_value(movie_id) as movie_id,
    list(basket) as baskets,
    count(*) as size,
    any_value(all_baskets) as all_baskets,
    case when any_value(is_order) then 'orders' else 'users' end as counted_in
from query_table(lines)
group by item;
