-- The step `cf_requests` for the movies similar to one.
create or replace macro cf_internal.similar_request(movie, who, include_seen, by_id, lenient) as table
select 0 as list_key, [movie_id] as source_ids, denied
from cf_internal.target_movie(movie, by_id := by_id, lenient := lenient), cf_internal.user_excluded_items(who, include_seen);

-- The same for every movie, or for those from first_movie to last_movie in text order.
create or replace macro cf_internal.bulk_movie_requests(first_movie, last_movie) as table
select (row_number() over (order by known.movie_id))::integer as list_key, [known.movie_id] as source_ids, []::varchar[] as denied
from catalog as known
where (first_movie is null or known.movie_id >= first_movie::varchar)
    and (last_movie is null or known.movie_id <= last_movie::varchar);

-- The arguments of bulk_movie_requests that partition the table `source` into blocks of `block_size` movies.
create or replace macro cf_internal.movie_block_ranges(source, block_size) as table
select min(movie_id) as first_movie, max(movie_id) as last_movie
from (select movie_id, (row_number() over (order by movie_id) - 1) // block_size as block from query_table(source))
group by block
order by block;

-- The step `source_items`: each request with its movie's catalog row.
create or replace macro cf_internal.source_items(requests := 'cf_requests') as table
select
    list_key, source_ids, denied, item as source_item, coalesce(label, source_ids[1]) as source, genres as source_genres,
    log_popularity as source_log_popularity,
    raters as source_raters
from catalog
right join query_table(requests) on movie_id = source_ids[1];

-- The rows of `previous`, which come from a method's NAME_similar_items, plus fallback items for each short list: the
-- nearest by genre, and the most liked. Every list also gets the pinned movies. A call with a cutoff gets no fallback items,
-- since they would restore what it removed.
create or replace macro cf_internal.with_fallback_items(previous) as table
with lists as materialized (
    select source_items.*, coalesce(listed_ids, []) || source_ids as listed_ids, case
        when coalesce(len(listed_ids), 0) < n + len(denied) and not has_cutoffs
            then n + len(denied) + coalesce(len(listed_ids), 0) + 1
        else 0
    end as fallback_count
    from source_items
    left join (select list_key, list(movie_id) as listed_ids from query_table(previous) group by list_key) using (list_key)
    cross join options
),

fallback_items as (
    select list_key, unnest(range(fallback_count + 1)) as similar_fallback_rank from lists
    union
    select list_key, unnest(min_by(
        similar_fallback_rank,
        (-cf_internal.genre_list_cosine(source_genres, source_log_popularity, genres, log_popularity), likes_rank),
        least(fallback_count, 999999)
    ))
    from (from lists where fallback_count > 0 and len(source_genres) > 0), (from catalog where is_eligible and len(genres) > 0)
    where list_has_any(source_genres, genres)
    group by list_key
)

from query_table(previous)
union all by name
select * exclude (listed_ids, fallback_count)
from fallback_items
inner join catalog using (similar_fallback_rank)
inner join lists using (list_key)
where not list_contains(listed_ids, movie_id);

-- The step `ranked` for similar movies. `previous` has one row per list and eligible movie, with the columns of
-- `source_items` and `catalog`, and the method's overlap, similarity and contribution.
create or replace macro cf_internal.ranked_similar_items(previous) as table
with scored_items as (
    select
        *, contribution * discount as score,
        cf_internal.genre_list_cosine(source_genres, source_log_popularity, genres, log_popularity) as genre_score
    from query_table(previous)
    where not list_contains(denied, movie_id)
)

-- Movies with a score come first, then those that share a genre, then the most liked.
select
    list_key, row_number() over best_first as rank, movie_id, title, year, genres, score, similarity, overlap,
    case when score is not null then method when genre_score is not null then 'genre' else 'popular' end as method,
    source as similar_to,
    case when coalesce(score, genre_score) is null then [] else [source] end as because,
    case when coalesce(score, genre_score) is null then [] else source_ids end as because_ids,
    pin, row_number() over best_first as sort_key, 0 as reranked_position, item, null::double as estimate, null::bigint as evidence
from scored_items, (select n from options)
window best_first as (partition by list_key order by score desc, genre_score desc, likes_rank)
qualify row_number() over best_first <= n or pin is not null;
