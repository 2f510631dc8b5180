-- One description per item of user data that this live file has and the new file lacks. cf_new_names, cf_new_ratings, cf_new_events and the
-- map `new_settings` describe the new file.
create or replace temp macro cf_differs(value, other) as
value is not null and value is distinct from other and (try_cast(value as double) = try_cast(other as double)) is not true;

with changed_settings as (
    select settings.name
    from main.settings
    left join cf_internal.defaults on settings.name = defaults.name
    left join cf_internal.default_event_kinds as usual on settings.name = 'weight_' || usual.name
    where
        settings.name not in ('films', 'purchases', 'scale_min', 'scale_max')
        and cf_differs(settings.value, coalesce(defaults.value, usual.weight::varchar))
        and cf_differs(settings.value, getvariable('new_settings')[settings.name])
),

-- If the ratings are unchanged since one full load, its source has them all, so none counts as lost.
lost_ratings as (
    select count(*) as ratings, max_by(live.user_id, coalesce(live.rated_at, 'infinity')) as user_id
    from main.ratings as live
    left join cf_new_ratings as new on live.user_id = new.user_id and live.movie_id = new.movie_id
    where
        (from cf_internal.checksum) not in (from cf_internal.load_checksum)
        and (new.user_id is null or (
            live.rating is not null and live.rating is distinct from new.rating
            and (new.rated_at > live.rated_at) is not true
        ))
)

(from cf_names except from cf_new_names)
union all
select 'the setting ' || name from changed_settings
union all
select format('{} ratings, such as one by "{}"', ratings, user_id) from lost_ratings where ratings > 0
union all
-- Format 4 did not mark posted events, but gave each an id.
select format('{} posted events', count(*))
from main.events anti join cf_new_events using (event_id)
where event_id is not null and posted_at is null and exists (from cf_internal.inboxes)
    and kind not in (select name from cf_internal.default_event_kinds where meaning = 'purchase' and user_id is not null)
    and (from cf_internal.checksum) not in (from cf_internal.load_checksum)
having count(*) > 0
order by 1;
