-- Until a build runs materialize.sql, the cached_* views are computed at query time.
create or replace view cf_internal.cached_scale as from cf_internal.model_scale;
create or replace view cf_internal.cached_reference_time as from cf_internal.reference_time;
create or replace view cf_internal.cached_baskets as from cf_internal.items_by_basket('cf_internal.basket_lines');
create or replace view cf_internal.cached_basket_items as from cf_internal.baskets_by_item('cf_internal.basket_lines');

create or replace table cf_internal.materialized_title_keys (
    key varchar, movie_id varchar, title varchar, year integer, spelling varchar, closeness integer
);
