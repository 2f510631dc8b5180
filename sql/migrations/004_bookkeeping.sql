-- What loads, forget, publish and tune need to remember.
alter table main.rejected_rows add column user_id varchar;
update main.rejected_rows set user_id = split_part(content, ', ', 1);
comment on column rejected_rows.user_id is 'Whose row it is, if it names a user.';

-- One row per user and movie in events, as cf_internal.event_sums gave it at the last load or build.
create table cf_internal.logged (user_id varchar, movie_id varchar, lines bigint, worth double, is_bought boolean);

-- One row per log that was loaded: its number of lines, and the sum of their digests.
create table cf_internal.loaded_files (name varchar, lines bigint, digest hugeint);

-- One row per forgotten user: sha256(salt || user_id).
create table cf_internal.forgotten (salt varchar, digest varchar);

-- The rows of movies that are there only because ratings or events named them.
create table cf_internal.unlisted_movies (movie_id varchar);

-- One row: cf_internal.checksum as it was after the latest load that replaced everything.
create table cf_internal.as_loaded (checksum varchar);

-- One row per setting that tune stored: what it was before, and the latest time that the search saw.
create table cf_internal.tuned (name varchar, value varchar, earlier_value varchar, seen_until timestamp);

insert into main.settings (name, value)
select 'purchases', 1
from main.settings
where regexp_full_match(name, 'weight_(purchased?|buy|bought|order|ordered|transaction|sale|checkout)s?')
limit 1;

-- What the build's trial found. views/base/fitted.sql has the names.
alter table cf_internal.model add column fitted map(varchar, double);

-- From 0 to 1: whether the movie still sells. NULL unless the data is a dated log.
alter table cf_internal.model_movies add column liveness double;

-- Format 3 stored 0 as the usual weight of a dislike.
update main.settings set value = -5 where name in ('weight_dislike', 'weight_dislikes') and value = '0';

-- One row per visitor and user whom they logged in as. digest is the MD5 of the visitor's id.
create table cf_internal.visitors (digest varchar, user_id varchar);

-- One row per name that orders may have for a product, such as the SKU of one size.
create table cf_internal.product_ids (other_id varchar, movie_id varchar);
