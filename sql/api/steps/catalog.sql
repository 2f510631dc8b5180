-- The step `catalog`: the part of a query that does not depend on the user. It has one row per row of `item_priors`,
-- which a method returns with these columns:
--
--   item                         the key of the movie in the method's terms
--   boost, base                  as in the formula in methods/interface.sql
--   fallback_kind, base_support  the method and support reported for a movie with no terms. If fallback_kind is NULL, it is not listed
--   popularity_rank, id_order    the tie-breakers for movies without and with terms
--
-- It adds:
--
--   is_eligible                  whether the movie is for sale, passes the filters, and is not hidden by a rule
--   discount                     the score multiplier from novelty and boost rules
--   fallback_rank                its rank among the fallback items, from 1; 0 if pinned, so that every list considers it
--   likes_rank                   its rank by likes
--   similar_fallback_rank        the fallback rank for lists of similar movies: likes_rank, or 0 if pinned
create or replace macro cf_internal.catalog(
    previous, genre := null, exclude_genre := null, min_year := null, max_year := null, min_ratings := null, allow := null,
    deny := null, attribute := null, at_least := null, at_most := null, by_id := null, use_rules := null, placement := null,
    lenient := null
) as table
with filter_arguments as materialized (
    select
        min_year::integer as first_year, max_year::integer as last_year, min_ratings::bigint as min_raters,
        cf_internal.has_allow_list(allow) as has_allow, use_rules::boolean is not false as has_rules,
        placement::varchar as placement_name
),

rules as materialized (
    from cf_internal.active_rules
    where (select has_rules from filter_arguments)
        and (rule_placement is null or rule_placement = (select placement_name from filter_arguments))
    union all by name
    from cf_internal.filter_rules(genre, exclude_genre, attribute, at_least, at_most)
),

rule_effects as (
    select
        movie_id,
        bool_or(action in ('hide', 'ignore')) as is_hidden,
        bool_or(action = 'ignore') as is_ignored,
        round(product(coalesce(factor, 1)), 9) as factor,
        min(place) as pin,
        count_if(action = 'require') as requirements_met
    from (
        from cf_internal.rule_matches('rules')
        union all by name
        select movie_id, 'hide' as action from cf_internal.not_for_sale
    )
    group by movie_id
),

with_eligibility as (
    select
        movie.*,
        cf_internal.label(movie.title, movie.year) as label,
        coalesce(rule_effects.factor, 1) as factor,
        pow(movie.raters + 1, -options.novelty) * coalesce(rule_effects.factor, 1) as discount,
        rule_effects.pin,
        rule_effects.is_hidden is true as is_hidden,
        rule_effects.is_ignored is true as is_ignored,
        rule_effects.is_hidden is not true
        and coalesce(rule_effects.requirements_met, 0) = (select count(*) from rules where action = 'require')
        and (
            coalesce(first_year, last_year) is null
                or (movie.year between coalesce(first_year, 0) and coalesce(last_year, 9999)) is true
        )
        and coalesce(coalesce(rater_counts.raters, movie.raters) >= min_raters, true)
        and (allowed.movie_id is not null or not has_allow)
        and denied.movie_id is null as is_eligible,
        movie.fallback_kind is not null and greatest(movie.base_support, 1) >= options.min_support as is_fallback_candidate
    from query_table(previous) as movie
    left join rule_effects on movie.movie_id = rule_effects.movie_id
    left join cf_internal.current_rater_counts(min_ratings) as rater_counts on movie.movie_id = rater_counts.movie_id
    left join cf_internal.filtered_ids(allow, by_id, lenient, 'allow') as allowed on movie.movie_id = allowed.movie_id
    left join cf_internal.filtered_ids(deny, by_id, lenient, 'deny') as denied on movie.movie_id = denied.movie_id
    cross join filter_arguments
    cross join options
)

select
    * exclude (is_fallback_candidate),
    case
        when is_eligible and pin is not null then 0
        when is_eligible and is_fallback_candidate
            then row_number() over (
                order by is_eligible and is_fallback_candidate desc, discount * base desc, popularity_rank, movie_id
            )
    end as fallback_rank,
    row_number() over (order by is_eligible desc, likes desc, raters desc, movie_id) as likes_rank,
    case when is_eligible and pin is not null then 0 when is_eligible then likes_rank end as similar_fallback_rank
from with_eligibility;

-- Applies `allow` to a catalog that was cached without it. Only those ids stay eligible, and every list considers all of
-- them.
create or replace macro cf_internal.allowed_catalog(previous, allowed_ids) as table
select * exclude (is_allowed) replace (
    is_eligible and is_allowed as is_eligible,
    case when is_allowed then 0 * fallback_rank end as fallback_rank,
    case when is_allowed then 0 * similar_fallback_rank end as similar_fallback_rank
)
from (select *, movie_id in (select unnest(allowed_ids::varchar[])) as is_allowed from query_table(previous));
