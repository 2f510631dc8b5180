-- Stages the rows of cf_live_events, cf_live_ratings and cf_live_fields that were posted after the entry number `after` and that this file
-- lacks, in the tables that ingestion reads. Returns the row counts of cf_posted_lines, cf_posted and cf_entries.
create or replace temp table cf_posted as from cf_live_fields where posted_at > getvariable('after');

create or replace temp table cf_posted_lines as
select epoch_us(posted_at) as file, row_number() over (order by posted_at) as line, *
from (
    select user_id, movie_id, happened_at, kind, quantity, order_id, event_id, list_id, posted_at, value, currency
    from cf_live_events as live
    anti join (from main.events where posted_at is not null) as stored
        on live.posted_at = stored.posted_at and live.movie_id = stored.movie_id and live.user_id is not distinct from stored.user_id
    union all by name
    from cf_live_ratings anti join cf_internal.posted_ratings using (user_id, movie_id, posted_at)
)
where epoch_us(posted_at) > getvariable('after');

-- An export that was loaded after an order line was posted supersedes that line and inherits its list_id, as in an append.
create or replace temp table cf_exported_lines as
select posted.line, posted.list_id, exported.rowid as row_key
from cf_posted_lines as posted
inner join main.events as exported
    on posted.order_id = exported.order_id and posted.movie_id = exported.movie_id and posted.user_id is not distinct from exported.user_id
where
    exported.posted_at is null and least(posted.quantity, exported.quantity) >= 0
    and posted.kind in (select name from cf_internal.default_event_kinds where meaning = 'purchase')
    and exported.kind in (select name from cf_internal.default_event_kinds where meaning = 'purchase')
    and (posted.user_id is not null or abs(epoch(posted.happened_at - exported.happened_at)) <= 86400)
    and posted.posted_at < (select max(loaded_at) from cf_internal.loaded_files);

update main.events as exported
set list_id = coalesce(exported.list_id, posted.list_id)
from (select row_key, max(list_id) as list_id from cf_exported_lines group by row_key) as posted
where exported.rowid = posted.row_key;

delete from cf_posted_lines where line in (select line from cf_exported_lines);

-- A login moves a visitor's events to a user. Recreate its entry if this file has an event as the visitor's that is now only the user's.
create or replace temp table cf_entries as
select json_object('user_id', moved.user_id, 'visitor', stored.user_id, 'deals', false, 'posted_at', max(moved.file)) as body
from (
    from main.events anti join cf_live_events using (user_id, posted_at) where starts_with(user_id, 'visitor:') and posted_at is not null
) as stored
inner join cf_posted_lines as moved using (movie_id, kind, happened_at)
where stored.posted_at < moved.posted_at and not starts_with(moved.user_id, 'visitor:')
group by moved.user_id, stored.user_id;

select (select count(*) from cf_posted_lines), (select count(*) from cf_posted), (select count(*) from cf_entries);
