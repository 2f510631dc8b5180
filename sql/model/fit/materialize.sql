-- Materializes results that each query would otherwise compute from all rows, and points the cached_* views at them.
create or replace table cf_internal.materialized_scale as from cf_internal.model_scale;
create or replace view cf_internal.cached_scale as from cf_internal.materialized_scale;

create or replace table cf_internal.materialized_reference_time as from cf_internal.reference_time;
create or replace view cf_internal.cached_reference_time as from cf_internal.materialized_reference_time;

create or replace temp table cf_basket_lines as from cf_internal.basket_lines;

create or replace table cf_internal.materialized_baskets as from cf_internal.items_by_basket('cf_basket_lines') order by basket;
create or replace view cf_internal.cached_baskets as from cf_internal.materialized_baskets;

create or replace table cf_internal.materialized_basket_items as from cf_internal.baskets_by_item('cf_basket_lines') order by item;
create or replace view cf_internal.cached_basket_items as from cf_internal.materialized_basket_items;

drop table cf_basket_lines;

create or replace table cf_internal.materialized_title_keys as from cf_internal.title_keys('cf_internal.all_movies') order by key;
