-- The rows that the public views compare: the rated rows, or all rows in implicit data.
create or replace view cf_internal.comparable_ratings as
select ratings.user_id, ratings.movie_id, ratings.rating, not scale.is_implicit as by_rating
from main.ratings, cf_internal.scale
where ratings.rating is not null or scale.is_implicit;

-- One row per movie that two different users both rated.
-- Each pair appears in both directions, so a filter on user_id finds them all.
create or replace view co_rated_pairs as
select
    subject.user_id,
    other.user_id as other_user_id,
    subject.movie_id,
    subject.rating,
    other.rating as other_rating
from cf_internal.comparable_ratings as subject
inner join cf_internal.comparable_ratings as other on subject.movie_id = other.movie_id and subject.user_id <> other.user_id;

comment on view co_rated_pairs is
'One row per two users and a movie that both rated, in both directions. Where most rows have no rating, a movie that both have.';
comment on column co_rated_pairs.user_id is 'One user.';
comment on column co_rated_pairs.other_user_id is 'The other user.';
comment on column co_rated_pairs.movie_id is 'The movie they share.';
comment on column co_rated_pairs.rating is 'The first user''s rating, x.';
comment on column co_rated_pairs.other_rating is 'The other user''s rating, y.';
