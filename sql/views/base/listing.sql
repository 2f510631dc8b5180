-- One row per attribute that excludes a movie from every list. A load or the server sets `unlisted` to the reason why the
-- catalog lacks a movie, and `availability` from an export's stock. The other attributes are the shop's own columns.
create or replace view cf_internal.not_for_sale as
select movie_id, name, value
from cf_internal.all_attributes
where case
    when name = 'unlisted' then true
    when name = 'availability' then value = 'out of stock'
    when name in ('status', 'post_status', 'visibility', 'visibility_in_catalog') then lower(value) in (
        'draft', 'archived', 'unlisted', 'unpublished', 'hidden', 'private', 'inactive', 'disabled', 'deleted', 'trash',
        'discontinued', 'not visible individually'
    )
    when name in (
        'published', 'is_published', 'published_on_online_store', 'visible', 'is_visible', 'active', 'is_active', 'enabled'
    )
        then cf_internal.parse_boolean(value) = false or value = '-1'
    when name in ('archived', 'hidden', 'discontinued') then cf_internal.parse_boolean(value)
    when name = 'product_online' then value <> '1'
end;

create or replace view listed_movies as
select movie_id, title, year, genres from main.movies as movies anti join cf_internal.not_for_sale using (movie_id);

comment on view listed_movies is
'The movies that are eligible for lists, before rules and filters: in the catalog, published and not out of stock.';
comment on column listed_movies.movie_id is 'As in movies.';
comment on column listed_movies.title is 'As in movies.';
comment on column listed_movies.year is 'As in movies.';
comment on column listed_movies.genres is 'As in movies.';

-- The attribute that marks an item that occurs only in events. No row until a full catalog is loaded.
create or replace view cf_internal.unlisted_attribute as
select 'unlisted' as name, 'not in the catalogue' as value from cf_internal.loaded_fields where is_full limit 1;
