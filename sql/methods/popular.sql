-- popular: the same for everyone.
--
--   score(t) = the number of users and guests who like t
--
-- Ties are broken by the number of raters.
create or replace macro cf_internal.popular_item_priors() as table
select * replace (likes::double as base, likes as base_support, 'popular' as fallback_kind)
from cf_internal.neutral_item_priors('popular', by_recent_popularity := false);

create or replace macro cf_internal.popular_score_sources() as table
from cf_internal.no_score_sources();

create or replace macro cf_internal.popular_terms() as table
from cf_internal.no_terms();
