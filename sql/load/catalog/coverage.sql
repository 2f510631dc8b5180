-- Statistics for deciding whether the table that the variable `source` names is the full catalog:
--   catalog_size        the number of products in the stored catalog
--   missing_count       the number of those that `source` lacks
--   attribute_share     the share of the last full catalog's attributes that are in the variable attribute_names
--   recent_pair_count   the number of pairs in the last 90 days
--   sold_share          the share of those pairs whose product is in `source`
--   item_share          the share of all rated items that are in `source`
with incoming as materialized (
    select distinct movie_id from query_table(getvariable('source'))
),

stored_catalog as (
    select count(*) as catalog_size, count(*) - count(incoming.movie_id) as missing_count
    from main.movies
    anti join (select movie_id from main.movie_attributes where name = 'unlisted') using (movie_id)
    left join incoming on movies.movie_id = incoming.movie_id
    where exists (from cf_internal.unlisted_attribute)
),

columns as (
    select coalesce(avg((name in getvariable('attribute_names')::varchar[])::integer), 1) as attribute_share
    from (select unnest(max_by(names, loaded_at)) as name from cf_internal.loaded_fields where is_full)
    where name not in (':title', ':year', ':genres', 'unlisted', 'availability', 'regular_price')
),

items as (
    select
        coalesce(sum(pair_count), 0) as recent_pair_count, sum(if(incoming.movie_id is null, 0, pair_count)) / sum(pair_count) as sold_share,
        count(incoming.movie_id) / count(*) as item_share
    from (
        select movie_id, count_if(rated_at > (select max(rated_at) - interval 90 days from main.ratings) is not false) as pair_count
        from main.ratings
        group by movie_id
    ) as rated
    left join incoming on rated.movie_id = incoming.movie_id
)

from stored_catalog, columns, items;
