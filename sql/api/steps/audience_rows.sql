-- The users in `history` who are most likely to want the movie in `cf_target`, among those with `terms` for it.
--
--   score = the sum of the user's terms for the movie / (Σ |source_weight| over all their sources) ^ audience_fairness
--
-- A long history has more sources for every movie. The division keeps heavy users from dominating every audience.
-- A textbook score is already a mean, and is not divided.
create or replace macro cf_internal.audience_rows() as table
with movie as materialized (
    select catalog.*, n, min_support from catalog inner join cf_target using (movie_id) cross join options
),

totals as (
    select
        list_key, cf_internal.normalized_total(sum(contribution), sum(divisor)) as total, count(contribution) as support,
        cf_internal.weighted_mean(similarity, rating) as mean_rating,
        min_by(
            case when contribution > 0 then cf_internal.reason(source, is_content_based) end, (-contribution, source_id, source), 3
        ) as because
    from terms
    group by list_key
),

weight_totals as (
    select list_key, cf_internal.exact_sum(abs(source_weight)) as total_source_weight from score_sources group by list_key
),

eligible_users as (
    select list_key, max(user_id) as user_id
    from history, movie
    group by list_key
    having not bool_or(history.is_excluded and history.is_source and history.movie_id = movie.movie_id)
),

scored_users as (
    select
        *,
        round(1e11 * boost * total / case
            when method = 'textbook' then 1
            else pow(coalesce(total_source_weight, total), (select setting['audience_fairness']::double from cf_internal.config))
        end) / 1e11 as score
    from totals
    inner join eligible_users using (list_key)
    left join weight_totals using (list_key)
    cross join movie
    where (total > 0 or (method = 'textbook' and total is not null)) and support >= greatest(min_support, 1)
)

select
    row_number() over best_first as rank, user_id, score, mean_rating as predicted_rating, support, method,
    coalesce(because, []) as because, list_key, movie_id, item, null::double as estimate, null::bigint as evidence
from scored_users
window best_first as (order by score desc, support desc, user_id)
qualify row_number() over best_first <= scored_users.n;

-- The step `terms`, for the target movie only. Few of the model's sources have a weight for it, so the other sources' weight
-- lists are not unnested.
create or replace macro cf_internal.terms_for_movie(method, include_seen) as table
with relevant_sources as (
    from score_sources
    where method <> 'learned'
        or source_id in (select neighbor_id from cf_internal.model_weights inner join cf_target using (movie_id))
)

from (
    with score_sources as (from relevant_sources), source_item_weights as (from cf_internal.step(method, 'source_item_weights'))

    from cf_internal.step(method, 'terms') union all by name from cf_internal.repeats(include_seen)
)
where item in (select item from catalog inner join cf_target using (movie_id));

-- The interactions of every user, or of those in the list `allow`, except those in `deny`.
create or replace macro cf_internal.audience_users(allow, deny) as table
select interaction.*
from cf_internal.bulk_user_interactions(users := allow, lenient := true) as interaction
left join (select distinct unnest(cf_internal.as_list(cf_ids)) as user_id from (select deny as cf_ids)) as denied
    on interaction.user_id = denied.user_id
where denied.user_id is null;
