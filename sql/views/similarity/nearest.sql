-- The ratings with users as the subject, and with movies as the subject. `scale_table` has a row of cf_internal.scale.
create or replace macro cf_internal.ratings_by_user(scale_table := 'rating_scale') as table
select user_id as id, movie_id as shared_id, rating, preference from cf_internal.preferences_for_scale(scale_table);

create or replace macro cf_internal.ratings_by_movie(scale_table := 'rating_scale') as table
select movie_id as id, user_id as shared_id, rating, preference from cf_internal.preferences_for_scale(scale_table);

-- The step `neighbor_pool`: one row per subject in `population`, with its norms. The integer keys are in id order.
create or replace macro cf_internal.subject_norms(population) as table
select
    id, (row_number() over (order by id))::uinteger as key, count(*) as size, count(rating) as rated,
    sum(preference * preference) as square
from query_table(population)
group by id;

-- One row per subject and nearest neighbor, for both users and movies.
--
-- `subjects` and `population` have id, shared_id, rating and preference. A subject's pool_id is its id in `neighbor_pool`, if any.
-- Take the candidates with the largest overlap, compute each similarity, multiply it by overlap / (overlap + shrinkage) to get
-- the weight, and keep the highest weights. Ties are broken by id as text. A candidate with an undefined similarity is dropped.
--
-- A subject is compared by its rated rows, or by all its rows if it has no rating or the data is implicit.
create or replace macro cf_internal.nearest_neighbors(subjects, population) as table
with subject_vectors as materialized (
    select
        subject.*, cutoffs.*, (row_number() over ())::uinteger as subject_key, neighbor_pool.key,
        subject.rated > 0 and not is_implicit as by_rating,
        case when by_rating then rated_measure else unrated_measure end as measure
    from (
        select
            id, any_value(pool_id) as pool_id, count(*) as size, count(rating) as rated, sum(preference * preference) as square,
            list(shared_id) as shared_ids, list(rating) as ratings, list(preference::float) as preferences
        from query_table(subjects)
        group by id
    ) as subject
    left join neighbor_pool on subject.pool_id = neighbor_pool.id
    cross join cutoffs
),

-- The % operations change no key. If the variables are set, they give DuckDB an upper bound on the keys, so that it uses a
-- perfect hash aggregate, which takes a third of the time.
subject_rows as materialized (
    from (
        select
            subject_key % (coalesce(getvariable('cf_max_subjects'), 4e9) + 1)::uinteger as subject_key, by_rating,
            measure <> 'jaccard' as needs_sums,
            unnest(shared_ids) as shared_id, unnest(ratings) as rating, unnest(preferences) as preference
        from subject_vectors
    )
    where rating is not null or not by_rating
),

pool_rows as materialized (
    select
        neighbor_pool.key % (coalesce(getvariable('cf_pool_size'), 4e9) + 1)::uinteger as key, shared_id, rating,
        rating is not null as is_rated,
        preference::float as preference
    from query_table(population) as other
    inner join neighbor_pool on other.id = neighbor_pool.id
    where shared_id in (select shared_id from subject_rows)
),

-- sort_key packs the overlap and the key into one integer, which orders by overlap and then by the smaller key.
candidates as materialized (
    select subject_key, (-sort_key & 4294967295)::uinteger as key, (sort_key >> 32) + 1 as overlap, product
    from (
        select
            subject_key,
            unnest(max((overlap << 32) - shared.key, least(candidates, 999999))) as sort_key,
            unnest(max_by(product, (overlap << 32) - shared.key, least(candidates, 999999))) as product
        from (
            select subject.subject_key, other.key, count(*) as overlap, sum(subject.preference * other.preference) as product
            from pool_rows as other
            inner join subject_rows as subject on subject.shared_id = other.shared_id and subject.by_rating <= other.is_rated
            group by subject.subject_key, other.key
        ) as shared
        inner join subject_vectors using (subject_key)
        where overlap >= case when by_rating then rated_overlap else unrated_overlap end
            and shared.key is distinct from subject_vectors.key
        group by subject_key
    )
),

-- Ratings are summed only for the candidates, and only if the measure needs them. The sums are exact decimals.
sums as (
    select
        subject_key, key, count(*) as n, sum(x) as sum_x, sum(y) as sum_y, sum(x * x) as sum_xx, sum(y * y) as sum_yy,
        sum(x * y) as sum_xy
    from (
        select subject_key, key, subject.rating::decimal(19, 9) as x, other.rating::decimal(19, 9) as y
        from subject_rows as subject
        inner join candidates using (subject_key)
        inner join pool_rows as other using (key, shared_id)
        where needs_sums and is_rated and subject.rating is not null
    )
    group by subject_key, key
),

pair_similarities as materialized (
    select
        subject_key, candidates.key, subject_vectors.id, other.id as other_id, overlap, neighbors,
        other.rated > 0 and not is_implicit as other_by_rating,
        case when other_by_rating then other.rated else other.size end as other_size,
        case
            when measure = 'jaccard' and by_rating then cf_internal.jaccard(overlap, subject_vectors.rated, other.rated)
            when measure = 'jaccard' then cf_internal.jaccard(overlap, subject_vectors.size, other.size)
            when measure = 'pearson' then cf_internal.pearson(n, sum_x, sum_y, sum_xx, sum_yy, sum_xy)
            when measure = 'euclidean' then cf_internal.euclidean(sum_xx, sum_yy, sum_xy)
            when by_rating then cf_internal.normalized_product(sum_xy, sum_xx, sum_yy)
            else cf_internal.normalized_product(product, subject_vectors.square, other.square)
        end as similarity,
        shrinkage, min_similarity
    from candidates
    left join sums using (subject_key, key)
    inner join subject_vectors using (subject_key)
    inner join neighbor_pool as other on candidates.key = other.key
)

select id, other_id, overlap, similarity, weight, other_by_rating, other_size, rank
from (
    select *, row_number() over (partition by subject_key order by weight desc, key) as rank
    from (select *, round(1e13 * (similarity * (overlap / (overlap + shrinkage)))) / 1e13 as weight from pair_similarities)
    where similarity >= min_similarity and (similarity <> 0 or min_similarity < 0)
)
where rank <= neighbors;

-- ratings_by_movie without the users whose history exceeds max_history, such as bots, which would pair every two movies.
create or replace macro cf_internal.comparable_movie_rows() as table
from cf_internal.ratings_by_movie()
where shared_id in (
    select user_id from cf_internal.all_ratings group by user_id having count(*) <= (select max_history from cutoffs)
);

-- One row per movie_id in `source_items` and near neighbor.
create or replace macro cf_internal.nearest_movies(source_items) as table
with all_rows as not materialized (
    from cf_internal.comparable_movie_rows()
),

source_rows as (
    select *, id as pool_id from all_rows where id in (select movie_id from query_table(source_items))
)

from cf_internal.nearest_neighbors('source_rows', 'all_rows');
