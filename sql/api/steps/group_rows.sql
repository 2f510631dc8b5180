-- The interactions of a group's stored and anonymous users, with one list_key each. An anonymous user's name is prefixed
-- with a control character, so that it cannot equal a stored user's id.
create or replace macro cf_internal.group_interactions(users, profiles, lenient) as table
with requests as (
    select distinct 0 as list_key, resolved_user.user_id from cf_internal.resolve_users(cf_internal.as_list(users)) as resolved_user
),

stored_members as (
    from cf_internal.user_rows('requests', lenient)
),

with_profiles as (
    from stored_members
    union all by name
    select member_row.* replace (chr(31) || member.name as user_id)
    from (
        select unnest(map_keys(cf_profiles)) as name, unnest(map_values(cf_profiles)) as opinions
        from (select profiles as cf_profiles)
    ) as member, cf_internal.anonymous_interactions(member.opinions, lenient) as member_row
),

member_rows as materialized (
    from query_table(case when profiles is null then 'stored_members' else 'with_profiles' end)
)

select * replace ((dense_rank() over (order by user_id))::integer as list_key) from member_rows
union all by name
select null as user_id
from (select count(distinct user_id) as size from member_rows)
where case
    when size < 2
        then cf_internal.raise_error(
            'invalid_group', concat('A group needs two or more different users or profiles; got ', size, '.'), 'users'
        )
    else false
end;

-- One row per movie in `movies`, which has item, agreement and rank_sum, that no member would rate in the lower half of the
-- scale.
create or replace macro cf_internal.group_scores(movies, method, member_items := 'member_items') as table
with top_items as materialized (
    from query_table(member_items) where entry[4] in (select item from query_table(movies))
),

ranked as (from cf_internal.ranked()),

merged_member_rows as (
    select
        member_row.item,
        member_row.movie_id,
        any_value(member_row.title) as title,
        any_value(member_row.year) as year,
        any_value(member_row.genres) as genres,
        min(member_row.predicted_rating) as predicted_rating,
        sum(member_row.support)::bigint as support,
        min_by(member_row.method, (-member_row.support, member_row.user_id)) as scored_by,
        coalesce(
            list(
                member_row.member || ': ' || member_row.because[1] order by member_row.member
            ) filter (member_row.because <> []), []
        ) as because,
        map(
            list(member_row.member order by member_row.user_id), list(member_row.predicted_rating order by member_row.user_id)
        ) as predicted_ratings,
        coalesce(list(member_row.because_ids[1] order by member_row.member) filter (member_row.because <> []), []) as because_ids,
        any_value(member_row.pin) as pin
    from (
        select *, ltrim(user_id, chr(31)) as member
        from cf_internal.with_predictions('ranked', method)
        inner join cf_internal.list_users('history') using (list_key)
    ) as member_row
    group by member_row.item, member_row.movie_id
)

select
    movie_id, title, year, genres,
    round(agreement * case
        when predicted_rating is null then 1 else cf_internal.preference(predicted_rating, null::double, scale.curve)
    end, 12) as score,
    predicted_rating, support, scored_by as "method", because, predicted_ratings, because_ids, pin, rank_sum
from merged_member_rows
inner join query_table(movies) using (item)
cross join cf_internal.cached_scale as scale
where coalesce(predicted_rating >= (scale.low + scale.high) / 2, true);

-- One list from the members' own scores: movies that none has seen and none would dislike.
--
--   score = geometric mean over members of (their score / their best score + 0.02) × preference(lowest prediction)
--
-- So a movie must suit every member, and not just one very well. A member dislikes a movie if its score is negative, or if
-- its predicted rating is in the lower half of the scale.
create or replace macro cf_internal.group_rows(method) as table
with catalog_size as (
    select greatest(count(*), 1) as size from catalog
),

-- Each member's own list has every movie.
member_items as materialized (
    from (
        with options as (select * replace (size as n) from options, catalog_size),
        history as (select * replace (size as n) from history, catalog_size),
        item_totals as (from cf_internal.item_totals(method))

        from cf_internal.top_items()
    )
),

agreements as materialized (
    select
        entry[4] as item, exp(sum(cf_internal.exact_term(ln(greatest(share, 0) + 0.02))) / count(*)) as agreement,
        sum(rank) as rank_sum
    from (
        select *, coalesce(-entry[1] / nullif(greatest(max(-entry[1]) over (partition by list_key), 0), 0), 0) as share
        from member_items
    )
    group by entry[4]
    having count(*) = (select count(distinct user_id) from history) and coalesce(max(entry[1]), 0) <= 0
),

-- Predicting every movie is slow, and agreement is an upper bound on the score. So the movies with the highest agreement are
-- scored first. Only a movie whose agreement reaches the nth best of those scores can be listed.
sample as (
    from agreements, (select n from options) qualify row_number() over (order by agreement desc) <= 5 * n
),

threshold as (
    select min(score) as lowest_score
    from (
        select unnest(max(score, n)) as score, any_value(n) as n
        from cf_internal.group_scores('sample', method), (select n from options)
    )
    having count(*) = any_value(n)
),

candidates_above_threshold as (
    from agreements
    where agreement + 1e-9 >= coalesce((from threshold), 0) or item in (select item from catalog where pin is not null)
)

select
    0 as list_key, row_number() over best_first as rank, * exclude (rank_sum), row_number() over best_first as sort_key,
    0 as reranked_position,
    null as item, null::double as estimate, null::bigint as evidence
from cf_internal.group_scores('candidates_above_threshold', method)
window best_first as (order by score desc, rank_sum, movie_id)
qualify row_number() over best_first <= (select n from options) or pin is not null;
