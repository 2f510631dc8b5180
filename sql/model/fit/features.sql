-- One row per movie and feature, for features of at least two movies. Comparing all movies with a common feature is quadratic, so
-- they are split into groups, after sorting so that movies with the same common features are adjacent.
create or replace temp table cf_features as
with keyed_features as materialized (
    select
        movies.movie_key,
        movies.id_hash,
        dense_rank() over (order by features.feature)::integer as feature_key,
        features.*
    from cf_internal.features
    inner join cf_movies as movies on features.movie_id = movies.movie_id
    where features.holders > 1 and features.weight > 0
),

signatures as (
    select
        movie_key,
        dense_rank() over (
            order by list_sort(list((-holders, feature_key)) filter (holders > getvariable('content_group_size')))
        ) as signature
    from keyed_features
    group by movie_key
)

select
    keyed_features.movie_key,
    keyed_features.feature_key,
    (keyed_features.feature_key::bigint << 32) + cf_segment_index(
        row_number() over (
            partition by keyed_features.feature_key order by signatures.signature, keyed_features.id_hash, keyed_features.movie_key
        ) - 1,
        keyed_features.holders,
        getvariable('content_group_size')
    ) as group_key,
    keyed_features.weight
from keyed_features
inner join signatures on keyed_features.movie_key = signatures.movie_key;
