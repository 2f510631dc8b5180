-- Generated from cfduck/query/registry.py. The steps are in steps/ and ../methods/. NULL means the default.
create or replace macro cf_internal.predict_steps(who, movie, method) as table
with cf_interactions as materialized (from cf_internal.user_interactions(who := who)),
cf_target as materialized (from cf_internal.target_movie(movie := movie)),
result as (from cf_internal.prediction())
from result;

create or replace macro predict(who, movie) as table
from cf_internal.predict_steps(who := who, movie := movie, method := cf_internal.fastest_method());

comment on macro table predict is
'The rating that a user would give a movie: the baseline from their biases, corrected by the support similar movies that the user has rated.';
