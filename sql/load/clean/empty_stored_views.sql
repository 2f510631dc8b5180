-- Empty versions of the views in stored_views.sql, for a first load or a replacement. The database may have no tables yet.
create or replace temp view cf_stored_events as
select
    -1 as row_key, user_id, movie_id, rated_at as happened_at, kind, quantity, order_id, event_id, list_id,
    null::timestamp as posted_at, id as sku, value, currency, 0::double as returned
from cf_cleaned
limit 0;

create or replace temp view cf_stored_movies as select movie_id, title from cf_cleaned limit 0;
create or replace temp view cf_stored_visitors as from cf_visitors limit 0;
create or replace temp view cf_stored_joined_skus as from cf_joined_skus limit 0;
create or replace temp view cf_stored_files as select '' as name, 0 as lines, 0 as digest limit 0;
