-- Generated from cfduck/query/registry.py. The steps are in steps/ and ../methods/. NULL means the default.
create or replace macro cf_internal.find_movies_steps(text, n, method) as table
with search_keys as (from cf_internal.search_keys()),
search_catalog as (from cf_internal.search_catalog()),
result as (from cf_internal.search_matches(text := text, n := n))
select * exclude (rank) from result order by rank;

create or replace macro find_movies(text, n := null) as table
from cf_internal.find_movies_steps(text := text, n := n, method := cf_internal.fastest_method());

comment on macro table find_movies is
'Movies whose titles fit the text, or whose id it is, best first. Case, accents, articles and small typos do not matter.';
