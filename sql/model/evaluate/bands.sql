-- One row per run and band of the held-out rows in cf_hits. The variable `by` is popularity, history, genre or an attribute. ndcg
-- is the mean over users with a row in the band, with only those rows counted as relevant.
with hits_with_size as (
    select *, case getvariable('by') when 'popularity' then raters when 'history' then history end as size from cf_hits
),

hits_with_band as (
    select
        hits_with_size.*,
        case when size >= 200 then 200 when size >= 50 then 50 when size >= 10 then 10 else sign(size) end as lower_bound,
        coalesce(map {200: '200 or more', 50: '50 to 199', 10: '10 to 49', 1: '1 to 9', 0: 'none'}[lower_bound], attributes.value, '(none)') as band
    from hits_with_size
    left join (
        select distinct movie_id, value
        from (from cf_source_attributes union all select movie_id, 'genre', unnest(genres) from cf_source_movies)
        where name = getvariable('by') and name not in ('popularity', 'history')
    ) as attributes using (movie_id)
),

users as (
    select
        run, band, lower_bound, count(*) as held_out, count(rank) as hit_count,
        coalesce(cf_internal.exact_sum(1 / log2(rank + 1)), 0)
        / list_sum([1 / log2(n + 1) for n in generate_series(1, greatest(least(count(*), getvariable('k')), count(rank)))]) as ndcg
    from hits_with_band
    group by run, band, lower_bound, user_id
)

select
    run, getvariable('by') as "by", band, count(*) as users, sum(held_out)::bigint as held_out, sum(hit_count)::bigint as found,
    sum(users.hit_count) / sum(users.held_out) as recall, cf_internal.exact_sum(ndcg) / count(*) as ndcg
from users
group by run, band, lower_bound
order by run, lower_bound, sum(users.held_out) desc, band;
