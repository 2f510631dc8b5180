-- Stores the loaded or posted attributes in cf_cells and cf_offers. cf_cells has movie_id, line, name, value, is_list and
-- has_skus. A NULL value clears an attribute.
--
-- A JSON object is expanded to one attribute per key. Several rows for one id give several values, except that a product
-- with several SKUs takes its image, link and status from its own row, which is the last.
create or replace temp table cf_attributes as
with cells as (
    select *, has_skus and regexp_matches(name, '^(image|link|status|product_online|archived|visib.*|published.*)$') as is_single_valued
    from cf_cells
    anti join cf_offers using (movie_id, name)
),

expanded as (
    select movie_id, name, value, is_list
    from cells
    where not is_single_valued and not coalesce(starts_with(value, '{') and json_valid(value), false)
    union all
    select movie_id, name, split_part(max_by(value, line), ', ', 1), false from cells where is_single_valued group by movie_id, name
    union all
    select movie_id, unnest(json_keys(value)), unnest(json_extract_string(value, '$.*')), false
    from cells
    where starts_with(value, '{') and json_valid(value)
    union all
    select movie_id, name, value, false from cf_offers
)

select movie_id, lower(name) as name, cf_values(value, is_list) as value_list from expanded where value_list <> [] or value is null;

delete from main.movie_attributes as stored
using cf_attributes as incoming
where stored.movie_id = incoming.movie_id and stored.name = incoming.name;

insert into main.movie_attributes (movie_id, name, value)
select distinct movie_id, name, unnest(value_list) from cf_attributes order by all;
