-- Stores the fields in cf_posted in the current database, unless a later load has set them. Attributes are staged in cf_attribute_batches
-- for apply_fields in pending.py. Returns the number of batches.
delete from cf_posted as posted
using (
    select unnest(movie_ids) as movie_id, names, loaded_at
    from cf_internal.loaded_fields
    where loaded_at > (select min(posted_at) from cf_posted)
) as loaded
where posted.movie_id = loaded.movie_id and posted.name in loaded.names and posted.posted_at < loaded.loaded_at;

-- A product stays unlisted if a later full catalog load omitted it.
update cf_posted
set value = (select value from cf_internal.unlisted_attribute)
where name = 'unlisted' and value = '' and posted_at < (select max(loaded_at) from cf_internal.loaded_fields where is_full);

create or replace temp table cf_posted_movies as
select
    movie_id, max(if(name = ':title', cf_clean(value), null)) as title, max(if(name = ':year', value, null)) as year,
    max(if(name = ':genres', cf_genres(value), null)) as genres
from cf_posted
group by movie_id;

update main.movies as stored
set
    title = coalesce(posted.title, stored.title), year = if(posted.year is null, stored.year, nullif(posted.year, '')::integer),
    genres = coalesce(posted.genres, stored.genres)
from cf_posted_movies as posted
where stored.movie_id = posted.movie_id and coalesce(posted.title, posted.year, posted.genres::varchar) is not null;

insert into main.movies (movie_id, title, year, genres)
select movie_id, coalesce(title, movie_id), nullif(year, '')::integer, coalesce(genres, [])
from cf_posted_movies
anti join main.movies using (movie_id);

-- Prices and stock depend on their previous values, so each product's changes are stored in batches, in posting order.
create or replace temp table cf_attribute_batches as
select
    movie_id, 0 as line, false as has_skus, name, cf_clean(value) as value, false as is_list,
    if(is_offer, dense_rank() over (partition by movie_id, is_offer order by posted_at), 1) as batch_number
from (select *, cf_is_offer_attribute(name) as is_offer from cf_posted)
where name[:1] not in ('', ':');

select coalesce(max(batch_number), 0) from cf_attribute_batches;
