-- Expands each refund in cf_cleaned that has an order and no item into a return of every stored or new line of that order.
-- Returns the number of such refunds.
create or replace temp table cf_order_refunds as
with purchases as (
    select order_id, user_id, movie_id, quantity, kind from cf_stored_events
    where order_id in (select order_id from cf_cleaned where movie_id is null)
    union
    select order_id, user_id, movie_id, coalesce(quantity, 1), cf_normalize_kind(kind) from cf_cleaned
    where problem is null and order_id in (select order_id from cf_cleaned where movie_id is null)
)

select refund.rowid as row_key, refund.* replace (
    purchases.movie_id as movie_id, purchases.user_id as user_id, purchases.quantity as quantity, null as problem, null as content
)
from cf_cleaned as refund
inner join purchases on refund.order_id = purchases.order_id
where
    refund.problem = 'there is no movie' and cf_normalize_kind(refund.kind) in (select name from cf_default_event_kinds where meaning = 'return')
    and purchases.kind in (select name from cf_default_event_kinds where meaning = 'purchase') and purchases.quantity > 0;

delete from cf_cleaned where rowid in (select row_key from cf_order_refunds);

insert into cf_cleaned by name select * exclude (row_key) from cf_order_refunds;

select count(distinct row_key) from cf_order_refunds;
