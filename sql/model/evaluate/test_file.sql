-- The split for a test file. Fills cf_test with the file's pairs, and cf_split_rows with the stored observations.
insert into cf_test
select user_id, movie_id, rating, rating is null and getvariable('is_event_log') from cf_incoming;

-- Stored rows of a test pair are excluded from training, except earlier events: a repurchase does not exclude the first purchase.
insert into cf_split_rows
with test_pairs as (
    select user_id, movie_id, min(rated_at) as first_time, count(rating) > 0 as is_rated
    from cf_cleaned
    where problem is null
    group by user_id, movie_id
)

select
    stored.*,
    if(test_pairs.user_id is null or (not test_pairs.is_rated and stored.event_time < test_pairs.first_time), 'train', 'excluded')
from cf_observations as stored
left join test_pairs on stored.user_id = test_pairs.user_id and stored.movie_id = test_pairs.movie_id;
