-- The case_key range of each block.
create or replace temp macro cf_block_ranges() as table
select min(case_key) as first_key, max(case_key) as last_key
from cf_cases
group by case_key // getvariable('block_cases')
order by first_key;

-- Inserts one block into cf_candidates: one row per case and movie that some configuration might recommend, with its weighted sum
-- at each value of `recencies`. The search then needs only this table.
create temp table if not exists cf_candidates (
    case_key integer, movie_key integer, weighted_sums double[], is_hit boolean, is_next boolean
);

create or replace temp view cf_block_histories as
from cf_case_histories where case_key between getvariable('first_key') and getvariable('last_key');

create or replace temp view cf_case_terms as
select case_key, source_weights, unnest(movie_keys) as movie_key, unnest(weight_lists.weights) as weight
from cf_block_histories as sources
inner join cf_calibration_weights as weight_lists on sources.movie_key = weight_lists.neighbor_key
where is_source;

create or replace temp table cf_shortlist as
with totals as (
    select case_key, movie_key, sum(source_weights[1] * weight) as flat_score, sum(source_weights[4] * weight) as recency_score
    from cf_case_terms
    group by case_key, movie_key
),

unseen as (
    from totals
    anti join cf_block_histories using (case_key, movie_key)
    inner join (select movie_key, trend_ratios[6] * trend_ratios[7] as trend_ratio from cf_calibration_priors) using (movie_key)
),

top_scored as (
    select case_key, unnest(list_concat(
        max_by(movie_key, cf_sort_key(flat_score, movie_key), 40),
        max_by(movie_key, cf_sort_key(recency_score, movie_key), 40),
        max_by(movie_key, cf_sort_key(flat_score * trend_ratio, movie_key), 40)
    )) as movie_key
    from unseen
    group by case_key
),

top_recent as (
    select unnest(list_concat(
        max_by(movie_key, cf_sort_key(recent_popularities[2], movie_key), 20),
        max_by(movie_key, cf_sort_key(recent_popularities[5], movie_key), 40)
    )) as movie_key
    from cf_calibration_priors
)

from top_scored
union
from (select case_key, movie_key from (select distinct case_key from cf_block_histories), top_recent)
anti join cf_block_histories using (case_key, movie_key);

insert into cf_candidates by name
with sums as (
    select
        case_key,
        movie_key,
        [
            sum(source_weights[1] * weight), sum(source_weights[2] * weight), sum(source_weights[3] * weight),
            sum(source_weights[4] * weight), sum(source_weights[5] * weight)
        ] as weighted_sums
    from cf_case_terms
    inner join cf_shortlist using (case_key, movie_key)
    group by case_key, movie_key
)

select
    case_key,
    movie_key,
    coalesce(weighted_sums, [0 for _ in range(5)]) as weighted_sums,
    hits.is_new is true as is_hit,
    hits.is_next is true as is_next
from cf_shortlist
left join sums using (case_key, movie_key)
inner join cf_movies using (movie_key)
left join cf_case_hits as hits using (case_key, movie_id)
order by case_key;
