-- Deduplicates purchases that were posted with no order id and also appear in the shop's export. They can be matched only by
-- user, item and approximate time. If one is in cf_new_events and the other is stored, the exported line is kept, with the posted
-- line's ids. The tolerance is one day if the server assigned the time or the export has only dates, and otherwise five minutes.
create or replace temp table cf_duplicate_purchases as
with purchases as materialized (
    from (
        select true as is_new, rowid as row_key, * from cf_new_events
        union all by name
        select false as is_new, *
        from cf_stored_events
        where user_id in (select user_id from cf_new_events) and row_key not in (select row_key from cf_superseded_events)
    )
    where quantity >= 0 and kind in (select name from cf_default_event_kinds where meaning = 'purchase')
),

candidates as (
    select
        posted.*, exported.row_key as exported_key, abs(epoch(posted.happened_at - exported.happened_at)) as gap_seconds,
        dense_rank() over (partition by user_id, movie_id order by posted.happened_at, posted.row_key) as posted_index,
        dense_rank() over (partition by user_id, movie_id order by exported.happened_at, exported.row_key) as exported_index
    from purchases as posted
    inner join purchases as exported using (user_id, movie_id)
    where
        posted.posted_at is not null and posted.order_id is null and exported.posted_at is null and posted.is_new <> exported.is_new
        and (exported.is_new or posted.posted_at < (select max(loaded_at) from cf_internal.loaded_files))
        and (exported.event_id is null or (exported.is_new and exported.order_id is not null))
        and gap_seconds <= if(posted.happened_at = posted.posted_at or exported.happened_at = exported.happened_at::date, 86400, 300)
)

from candidates where posted_index = exported_index;

insert into cf_superseded_events select row_key, user_id, movie_id from cf_duplicate_purchases where not is_new;

update cf_new_events as exported
set list_id = coalesce(exported.list_id, posted.list_id), event_id = coalesce(exported.event_id, posted.event_id)
from cf_duplicate_purchases as posted
where not posted.is_new and exported.rowid = posted.exported_key;

update main.events as exported
set list_id = coalesce(exported.list_id, posted.list_id), event_id = posted.event_id
from cf_duplicate_purchases as posted
where posted.is_new and exported.rowid = posted.exported_key;

delete from cf_new_events where rowid in (select row_key from cf_duplicate_purchases where is_new);

select count(*) from cf_duplicate_purchases;
