-- One row per user and rank: what recommend gives each of them by default.
-- As a lateral join, it does no work for users that a filter on user_id excludes.
create or replace view recommendations as
select users.user_id, entry.*
from (select distinct user_id from main.ratings) as users, recommend(users.user_id) as entry;

comment on view recommendations is 'One row per user and rank: the default list for everyone.';
comment on column recommendations.user_id is 'The user.';
comment on column recommendations.rank is 'From 1.';
comment on column recommendations.movie_id is 'The recommended movie.';
comment on column recommendations.title is 'Its title, or its id if it has none.';
comment on column recommendations.year is 'Its year.';
comment on column recommendations.genres is 'Its genres.';
comment on column recommendations.score is 'The sort key: the sum of the terms that why lists.';
comment on column recommendations.predicted_rating is 'On the data''s own scale. NULL where the data has no ratings.';
comment on column recommendations.support is 'Terms in the score: rated movies or neighbors.';
comment on column recommendations.method is 'The method used, popular or trending for a fallback item, or pinned.';
comment on column recommendations.because is 'Up to three rated movies, or neighbors, with the largest contributions.';
comment on column recommendations.because_ids is 'Their ids.';
comment on column recommendations.attributes is 'The movie''s attributes, such as price, link and image, by name.';
