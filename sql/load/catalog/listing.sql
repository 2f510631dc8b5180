-- Updates which movies may be listed, after cf_movies is stored. With the variable is_full, cf_movies is the full catalog.
-- Otherwise a product is added or listed again only if its row has a title. movies.sql describes cleared_fields.
create or replace temp table cf_listed_movies as
select distinct movie_id from cf_movies where getvariable('is_full') or (title is not null and problem is null);

delete from main.movie_attributes
where name = 'unlisted' and movie_id in (from cf_listed_movies)
    and movie_id not in (select movie_id from cf_attributes where name = 'unlisted');

-- Record the fields of this load, so that an older posted change does not overwrite them.
create or replace temp table cf_fields as
select
    list(distinct movie_id) as movie_ids,
    list_distinct(
        list_where([':title', ':year', ':genres', 'unlisted'], [count(title) > 0, count(year) > 0, count(genres) > 0, count(title) > 0])
        || (select coalesce(list(distinct name), []) from cf_attributes) || getvariable('cleared_fields')::varchar[]
    ) as names,
    epoch_us(now()) as loaded_at,
    getvariable('is_full') as is_full
from cf_movies
where problem is null;

delete from cf_internal.loaded_fields as earlier using cf_fields as latest
where
    (latest.is_full or not earlier.is_full) and list_has_all(latest.names, earlier.names)
    and list_has_all(latest.movie_ids, earlier.movie_ids);

insert into cf_internal.loaded_fields from cf_fields;

create or replace temp table cf_withdrawn as
select movie_id
from (select movie_id from main.movies union select movie_id from cf_rated_movies)
where
    (getvariable('is_full') or movie_id in (from cf_new_movies)) and movie_id not in (from cf_listed_movies where movie_id is not null)
    and movie_id not in (select movie_id from main.movie_attributes where name = 'unlisted');

insert into main.movie_attributes (movie_id, name, value) from cf_withdrawn, cf_internal.unlisted_attribute;

-- The counts of loaded, withdrawn, unpublished and sold-out products.
select
    (select count(distinct movie_id) from cf_movies where problem is null),
    (select count(*) from cf_withdrawn semi join main.movies using (movie_id) where getvariable('is_full')),
    count(distinct movie_id) filter (name <> 'availability'),
    count(distinct movie_id) - count(distinct movie_id) filter (name <> 'availability')
from cf_internal.not_for_sale
where movie_id in (select movie_id from cf_movies);
