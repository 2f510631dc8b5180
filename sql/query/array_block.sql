-- Sizes the blocks of an all-pairs comparison of the variable `subjects`, which is ratings_by_user or ratings_by_movie.
-- Returns the number of subjects, and how many fit in a block that DuckDB aggregates into an array of 2^22 cells. No row if
-- the pairs are too sparse for such arrays, or the subjects too many.
with subjects as not materialized (
    from query('from cf_internal.' || getvariable('subjects') || '(''cf_rating_scale'')')
),

subject_count as (
    select count(distinct id) as subject_count from subjects
),

pairs as (
    select sum(subjects_per_id * subjects_per_id) as pairs
    from (select count(*) as subjects_per_id from subjects group by shared_id)
)

select subject_count, (1 << (22 - ceil(log2(subject_count + 3))::integer)) - 3 as max_subjects
from subject_count, pairs
where subject_count < 65000 and pairs >= 4 * subject_count * subject_count;
