-- One row: what the database holds.
create or replace view summary as
select
    totals.*,
    (select count(*) from cf_internal.live_catalog()) as movies,
    scale.low as scale_min,
    scale.high as scale_max,
    (select count(*) from main.events) as events,
    item_noun.noun
from (
    select
        count(*) as ratings,
        count(*) - count(rating) as seen_only,
        count(distinct user_id) as users,
        count(distinct movie_id) as rated_movies
    from main.ratings
) as totals, cf_internal.scale, cf_internal.item_noun;

comment on view summary is 'One row: what the database holds.';
comment on column summary.ratings is 'Rows in ratings.';
comment on column summary.seen_only is 'Those of them with no rating.';
comment on column summary.users is 'Users with a row.';
comment on column summary.rated_movies is 'Movies with a row.';
comment on column summary.movies is 'Movies known, rated or not.';
comment on column summary.scale_min is 'Bottom of the rating scale, as stated or observed.';
comment on column summary.scale_max is 'Top of the rating scale, as stated or observed.';
comment on column summary.events is 'Rows in events.';
comment on column summary.noun is 'What the output calls the things recommended: movie or item.';
