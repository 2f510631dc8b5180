-- Adds the new items and event kinds in the variable `posted`.
create or replace temp table cf_mentions as
select body ->> 'movie_id' as movie_id, body ->> 'kind' as kind from cf_internal.split_entries(getvariable('posted'));

insert into main.movie_attributes (movie_id, name, value)
from (select distinct movie_id from cf_mentions anti join main.movies using (movie_id) where movie_id is not null), cf_internal.unlisted_attribute;

insert into main.movies (movie_id, title, genres)
select distinct movie_id, movie_id, [] from cf_mentions anti join main.movies using (movie_id) where movie_id is not null;

insert into main.settings (name, value)
select distinct 'weight_' || kind, format('{:g}', weight::double)
from cf_mentions
inner join cf_internal.default_event_kinds on kind = name
where meaning <> 'return' and 'weight_' || kind not in (select name from main.settings);

update main.settings set value = 1
where name = 'purchases' and exists (from cf_mentions inner join cf_internal.default_event_kinds on kind = name where meaning = 'purchase');
