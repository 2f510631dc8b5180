-- The step `history`: one row per list and movie in `interactions`, whose rows interactions.sql describes.
--
--   is_source         the user has or has just clicked the movie, and no rule ignores it. A method reads only these rows
--   is_owned          the user has consumed it. In data with purchases, a view does not count
--   is_excluded       it must not be listed
--   impression_decay  its score multiplier after impressions with no response. It falls linearly from 1 at shown_free
--                     impressions to 0 at shown_limit
create or replace macro cf_internal.history(interactions := 'cf_interactions') as table
with merged_interactions as (
    select
        list_key, movie_id, any_value(user_id) as user_id, max(rating) as rating, max(rated_at) as rated_at, max(times) as times,
        bool_or(role = 'stored') as is_stored, bool_or(role in ('stored', 'profile', 'clicked')) as is_in_history,
        bool_or(role = 'clicked') as is_clicked, bool_or(role in ('profile', 'bought')) as is_bought,
        bool_or(role = 'denied') as is_denied,
        case when is_stored then max(event_weight) end as event_weight
    from query_table(interactions)
    group by list_key, movie_id
)

select
    list_key, user_id, merged_interactions.movie_id, item, label, rating, rated_at, event_weight, times,
    options.n, recency, faintest_age, margin, curve, low, high,
    case when item is null then is_stored else is_in_history and not is_ignored end as is_source,
    not has_purchases or is_bought or (is_stored and (rating is not null or event_weight is null)) as is_owned,
    is_denied or (is_in_history and case
        when rating is null and event_weight < 0 then true
        else (is_clicked or is_owned) and not include_seen
    end) as is_excluded,
    case
        when times > shown_free and not is_in_history
            then greatest(1 - (times - shown_free) / greatest(shown_limit - shown_free, 1), 0)
    end as impression_decay
from merged_interactions
left join catalog on merged_interactions.movie_id = catalog.movie_id
cross join options;

-- One row per user in the list `users` who has excluded movies, with their ids.
create or replace macro cf_internal.excluded_items(users) as table
with options as (from cf_internal.options(null::varchar)),
catalog as (select '' as movie_id, 0 as item, '' as label, false as is_ignored limit 0),
requests as (select generate_subscripts(cf_users, 1) as list_key, unnest(cf_users) as user_id from (select users as cf_users)),
interactions as (from cf_internal.user_rows('requests', true))

select user_id, list(movie_id order by movie_id) as movie_ids
from cf_internal.history('interactions') where is_excluded group by user_id;

-- The same for one user, as one row with one list. The first overload serves calls with no user.
create or replace macro cf_internal.user_excluded_items(who "NULL", includes_seen) as table (
    select case when who is null then []::varchar[] end as denied
), (who, includes_seen) as table (
    select coalesce(any_value(movie_ids), []) as denied
    from cf_internal.excluded_items(
        (select list(resolved_user.user_id) from cf_internal.resolve_users([who::varchar]) as resolved_user)
    )
    where includes_seen::boolean is not true
);
