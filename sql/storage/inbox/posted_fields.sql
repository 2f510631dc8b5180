-- Makes cf_posted from the products in cf_entries, which has line and body: one row per product and field, as in
-- cf_internal.posted_fields, with its latest value, which is empty if it was cleared. Every product has a row with no name.
create or replace temp table cf_posted as
with products as materialized (
    select line, unnest(from_json(body, '{
        "movie_id": "varchar", "title": "varchar", "year": "varchar", "genres": "varchar", "attributes": "map(varchar, varchar)",
        "posted_at": "bigint"
    }'))
    from cf_entries
),

fields as (
    select
        line, cf_internal.clean_id(movie_id) as movie_id, coalesce(posted_at, epoch_us(now())) as posted_at,
        unnest(['', ':title', ':year', ':genres'] || map_keys(attributes)) as name,
        unnest(['.', title, year, genres] || map_values(attributes)) as value
    from products
)

select movie_id, name, max_by(value, line) as value, max_by(posted_at, line) as posted_at
from fields
where (trim(value) <> '' or (value = '' and name <> ':title')) and len(value) <= 100000
group by movie_id, name;
