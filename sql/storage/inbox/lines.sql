-- Presents the events in cf_posted_lines to the loader's storing scripts, as if they were parsed from a file.
delete from cf_posted_lines where user_id in (from cf_internal.forgotten_users_in('cf_posted_lines'));

-- Resolve ids again: a later load may have mapped a SKU to its product, or a visitor to a user. A client can choose any posted visitor id,
-- so only a login links that to a user.
update cf_posted_lines as posted set movie_id = known.movie_id from cf_internal.id_aliases as known where posted.movie_id = known.other_id;

update cf_posted_lines as posted
set user_id = resolved.user_id
from cf_internal.resolve_users((select list(distinct user_id) from cf_posted_lines)) as resolved
where posted.user_id = resolved.cell and resolved.cell <> resolved.user_id and not starts_with(resolved.cell, 'visitor:');

create or replace temp table cf_kinds as
select kind, coalesce(usual.meaning, 'interest') as meaning, coalesce(setting.value::double, usual.weight, 0) as weight, true as is_in_log
from (select distinct kind from cf_posted_lines where kind is not null)
left join cf_internal.default_event_kinds as usual on kind = usual.name
left join main.settings as setting on 'weight_' || kind = setting.name;

create or replace temp view cf_lines as
select * exclude (rating, weight, is_in_log) replace (if(meaning = 'return', -abs(quantity), quantity) as quantity), null::varchar as sku
from cf_posted_lines
inner join cf_kinds using (kind);

create or replace temp view cf_rating_rows as
select user_id, movie_id, rating, happened_at as rated_at, line from cf_posted_lines where rating is not null;

insert into cf_internal.posted_ratings
select user_id, movie_id, rating, happened_at, posted_at from cf_posted_lines where rating is not null;

create or replace temp view cf_stored_events as select rowid as row_key, * from main.events;

create or replace temp view cf_files as select 0 as file, 0 as last_loaded_line where false;

insert into cf_internal.unlisted_movies select distinct movie_id from cf_posted_lines anti join main.movies using (movie_id);

insert into main.movie_attributes (movie_id, name, value)
from (select distinct movie_id from cf_posted_lines anti join main.movies using (movie_id)), cf_internal.unlisted_attribute;

insert into main.movies (movie_id, title, genres)
select distinct movie_id, movie_id, [] from cf_posted_lines anti join main.movies using (movie_id);
