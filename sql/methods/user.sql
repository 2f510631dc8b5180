-- user: what a user's nearest neighbors prefer.
--
--   score(u, t) = Σ weight(u, v) × preference(v, t) / (number of v's ratings)
--
-- The division normalizes each neighbor's total influence. Otherwise the few users who rate everything, and so have the
-- largest overlap with everyone, would dominate every list.
create or replace macro cf_internal.user_item_priors() as table
from cf_internal.neutral_item_priors('user');

create or replace macro cf_internal.user_neighbor_pool() as table
from cf_internal.user_norms();

create or replace macro cf_internal.user_score_sources() as table
from cf_internal.neighbor_score_sources();

create or replace macro cf_internal.user_source_item_weights() as table
select id as source_id, movie_id as item, preference / size as item_weight, rating, null::double as similarity
from cf_internal.neighbor_rows();

create or replace macro cf_internal.user_terms() as table
from cf_internal.weighted_terms();
