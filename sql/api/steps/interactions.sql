-- A request's interactions, as rows that history.sql aggregates. Each row has a role:
--
--   stored          a row of ratings
--   logged, bought  the total weight of a user's events for a movie, without or with a purchase among them
--   shown           a movie's impression count
--   profile         a movie in an anonymous user's profile
--   clicked         a movie that the user clicked in the current session
--   denied          a movie that is excluded from this list only
--
-- Every list has at least one row, whose movie_id may be NULL.

create or replace view cf_internal.stored_user_rows as
select user_id, movie_id, 'stored' as role, rating, rated_at, null::double as event_weight, null::double as times from main.ratings
union all
select user_id, movie_id, case when is_bought then 'bought' else 'logged' end, null, null, event_weight, null from stored_event_sums
union all
select user_id, movie_id, 'shown', null, null, null, times from impression_counts;

create or replace macro cf_internal.raise_unknown_user(user_id, parameter := 'user') as
cf_internal.raise_error('unknown_user', concat('Unknown user "', user_id, '".'), parameter, user_id);

-- The stored rows of the users in `requests`, which has list_key and user_id. A user with none is an error, unless `lenient`.
create or replace macro cf_internal.user_rows(requests, lenient := null) as table
select request.list_key, request.user_id, interaction.* exclude (user_id)
from cf_internal.stored_user_rows as interaction
right join query_table(requests) as request on interaction.user_id = request.user_id
where case
    when interaction.role is null and lenient::boolean is not true
        then cf_internal.raise_unknown_user(request.user_id)
    else true
end;

-- The same, as if `events` were loaded. `events` is a list of structs, or JSON, with the columns of the table events or a
-- rating. An event with no user_id belongs to the requested user. The first overload serves calls with no events.
create or replace macro cf_internal.user_rows_with_events(requests, lenient, events "NULL") as table (
    from cf_internal.user_rows(requests, lenient) where events is null
), (requests, lenient, events) as table (
    with request_event as (
        select generate_subscripts(cf_events, 1) as line, unnest(cf_events, recursive := true)
        from (
            select from_json(coalesce(events::json, '[]'), '[{
                "user_id": "varchar", "movie_id": "varchar", "happened_at": "timestamp", "kind": "varchar", "quantity": "double",
                "order_id": "varchar", "rating": "double", "event_id": "varchar"
            }]') as cf_events
        )
    ),

    posted_events as (
        select 0 as file, cf_internal.utc_now() as posted_at, request_event.* replace (
            request.user_id as user_id, coalesce(known.movie_id, request_event.movie_id) as movie_id,
            coalesce(request_event.happened_at, cf_internal.utc_now()) as happened_at,
            coalesce(request_event.quantity, 1) as quantity,
            coalesce(
                cf_internal.normalize_kind(request_event.kind), case when request_event.rating is null then 'purchase' end
            ) as kind
        )
        from request_event
        left join cf_internal.known_ids as known on request_event.movie_id = known.id
        inner join (select distinct interaction.user_id from query_table(requests) as interaction) as request
            on coalesce(request_event.user_id = request.user_id, true)
    ),

    changed_pairs as materialized (
        select request.list_key, pair.*
        from cf_internal.pairs_with_pending('posted_events') as pair
        inner join query_table(requests) as request on pair.user_id = request.user_id
    )

    select interaction.*
    from cf_internal.user_rows(requests, lenient) as interaction
    left join changed_pairs
        on interaction.list_key = changed_pairs.list_key and interaction.movie_id = changed_pairs.movie_id and interaction.role <> 'shown'
    where changed_pairs.list_key is null
    union all by name
    select list_key, user_id, movie_id, rating, rated_at, event_weight, impressions as times, unnest([
        case when has_ratings_row then 'stored' else 'shown' end, case when is_bought then 'bought' else 'logged' end
    ]) as role
    from changed_pairs
);

-- The interactions for the movies in `movies_table`, which has list_key, role, movie_id and position. Their timestamps are
-- later than all stored rows, in the order of position.
create or replace macro cf_internal.request_item_rows(movies_table) as table
select
    list_key, null::varchar as user_id, movie_id, role, null::double as rating,
    case when role <> 'denied' then timestamp '9000-01-01' + to_seconds(position) end as rated_at, null::double as event_weight,
    null::double as times
from query_table(movies_table);

-- A known user's interactions, plus the session's clicks. `clicked` is a list of ids or titles, with the latest last.
create or replace macro cf_internal.user_interactions(who, clicked := null, events := null, lenient := null, by_id := null) as table
with request as materialized (
    select 0 as list_key, resolved_user.user_id from cf_internal.resolve_users([who::varchar]) as resolved_user
),

clicks as (
    select 0 as list_key, 'clicked' as role, *
    from cf_internal.movie_ids(
        clicked, 'always', case when lenient::boolean then 'any' else 'none' end, by_id, parameter := 'clicked'
    )
)

from cf_internal.user_rows_with_events('request', lenient, events)
union all
from cf_internal.request_item_rows('clicks');

-- The stored ids of `users`, except those in the table `exempt`. The first overload returns every user, once per rating.
create or replace macro cf_internal.selected_users(users "NULL", lenient, exempt) as table (
    select user_id from cf_internal.all_ratings where users is null
), (users, lenient, exempt) as table (
    select resolved.user_id
    from cf_internal.resolve_users(cf_internal.as_list(users)) as resolved
    where case
        when resolved.cell in (select user_id from query_table(exempt)) then false
        when lenient::boolean or resolved.user_id in (select user_id from cf_internal.stored_user_rows) then true
        else cf_internal.raise_unknown_user(resolved.cell, 'users')
    end
);

-- One row per rating of the users in the list `users`, plus one per user, since with `lenient` a user may have no rating.
create or replace macro cf_internal.requested_user_rows(users, lenient) as table
with no_users as (select '' as user_id where false),
requested_users as materialized (from cf_internal.selected_users(users::varchar[], lenient, 'no_users'))

select user_id, movie_id from cf_internal.all_ratings semi join requested_users using (user_id)
union all
select user_id, null from requested_users;

-- The rows of the users from first_user to last_user in text order, or of those of them in the list `users`. An unknown user in
-- that list is an error, unless `lenient`. `clicked` maps users, who may be unknown, to the ids that they clicked.
create or replace macro cf_internal.bulk_user_interactions(
    first_user := null, last_user := null, users := null, clicked := null, events := null, lenient := null
) as table
with visits as materialized (
    select unnest(map_keys(cf_visits)) as user_id, unnest(map_values(cf_visits)) as ids
    from (select clicked::map(varchar, varchar[]) as cf_visits)
),

requests as materialized (
    select (row_number() over (order by user_id))::integer as list_key, user_id
    from (
        select interaction.user_id
        from cf_internal.selected_users(users, lenient, 'visits') as interaction
        where (first_user is null or interaction.user_id >= first_user::varchar)
            and (last_user is null or interaction.user_id <= last_user::varchar)
        union
        select user_id from visits
        union
        from cf_internal.ratings_guard
    )
),

clicks as (
    select list_key, 'clicked' as role, movie_id, position
    from (select user_id, unnest(ids) as id, generate_subscripts(ids, 1) as position from visits)
    inner join cf_internal.known_ids using (id)
    inner join requests using (user_id)
)

from cf_internal.user_rows_with_events('requests', true, events)
union all
from cf_internal.request_item_rows('clicks');

-- The nearest ids, to append to the error for an unknown user. It is a separate query, so that successful calls do not plan
-- it.
create or replace macro cf_internal.unknown_user_hint(unknown_id) as table
with users as (
    select distinct user_id, jaro_winkler_similarity(lower(user_id), lower(unknown_id)) as similarity from cf_internal.all_ratings
)

select concat(
    ' ' || cf_internal.no_ratings_message(),
    ' Nearest: ' || array_to_string(min_by(user_id, (-similarity, user_id), 3), ', ')
)
from users
where similarity > 0.7;

-- One row per list in `interactions`, with its user.
create or replace macro cf_internal.list_users(interactions) as table
select list_key, max(user_id) as user_id from query_table(interactions) group by list_key;
