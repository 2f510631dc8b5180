-- textbook: the user-based method of Segaran, Programming Collective Intelligence, chapter 2.
--
--   score(u, t) = predicted rating = Σ similarity(u, v) × rating(v, t) / Σ similarity(u, v)
--
-- over u's neighbors v who rated t. It is NULL where Σ similarity is not positive.
-- views/similarity/weighted_scores.sql has the same sums as a table.
create or replace macro cf_internal.textbook_item_priors() as table
-- A movie that no neighbor rated has no score.
select * replace (null::double as base) from cf_internal.neutral_item_priors('textbook');

create or replace macro cf_internal.textbook_neighbor_pool() as table
from cf_internal.user_norms();

create or replace macro cf_internal.textbook_score_sources() as table
-- Of the 100 users with most movies in common, the 50 with the highest positive Pearson correlation.
from cf_internal.neighbor_score_sources();

create or replace macro cf_internal.textbook_source_item_weights() as table
-- A neighbor's weight for a movie is their rating of it. A purchase counts as the lowest liked rating.
select id as source_id, movie_id as item, coalesce(rating, scale.liked, 1) as item_weight, rating, null::double as similarity
from cf_internal.neighbor_rows(), rating_scale as scale;

create or replace macro cf_internal.textbook_terms() as table
-- The score is Σ contribution / Σ divisor. The similarity is rounded, so that both sums are exact in any order.
select * replace (
    cf_internal.exact_term(nullif(source_weight, 0)) * item_weight as contribution, cf_internal.exact_term(source_weight) as divisor
)
from cf_internal.weighted_terms();
