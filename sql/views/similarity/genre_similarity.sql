-- A movie's vector has a 1 for each of its genres, and its popularity scaled from 0 to 1 as
-- ln(1 + raters) / ln(1 + most raters). Genre similarity is the cosine of two such vectors, for
-- movies that share a genre.

-- The cosine of two movies that share `overlap` genres.
create or replace macro cf_internal.genre_cosine(overlap, size, log_popularity, other_size, other_log_popularity) as
cf_internal.normalized_product(
    nullif(overlap, 0) + log_popularity * other_log_popularity, size + log_popularity * log_popularity,
    other_size + other_log_popularity * other_log_popularity
);

-- One row per movie_id in `source_items` and other movie that shares a genre with it.
create or replace macro cf_internal.genre_similarity(source_items) as table
with vectors as materialized (
    select movie_id, genres, log_popularity from catalog
),

-- Far fewer sets of genres exist than movies, so the sets are compared first.
genre_sets as materialized (
    select row_number() over (order by genres) as set_key, genres
    from (select distinct genres from vectors)
),

keyed_movies as materialized (
    select vectors.movie_id, vectors.log_popularity, len(vectors.genres) as size, genre_sets.set_key
    from vectors
    inner join genre_sets on vectors.genres = genre_sets.genres
),

set_genres as materialized (
    select set_key, unnest(genres) as genre from genre_sets
),

source_vectors as materialized (
    from keyed_movies
    where movie_id in (select movie_id from query_table(source_items))
),

overlapping as (
    select subject.set_key, other.set_key as other_set_key, count(*) as overlap
    from set_genres as subject
    inner join set_genres as other on subject.genre = other.genre
    where subject.set_key in (select set_key from source_vectors)
    group by subject.set_key, other.set_key
)

select
    subject.movie_id as id,
    other.movie_id as other_id,
    overlapping.overlap,
    cf_internal.genre_cosine(
        overlapping.overlap, subject.size, subject.log_popularity, other.size, other.log_popularity
    ) as similarity
from source_vectors as subject
inner join overlapping on subject.set_key = overlapping.set_key
inner join keyed_movies as other
    on overlapping.other_set_key = other.set_key and subject.movie_id <> other.movie_id;
