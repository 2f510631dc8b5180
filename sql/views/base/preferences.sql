-- The preference that one interaction expresses for a movie. `curve` is that column of cf_internal.scale.
--
-- A rating maps to 1 at the top of the scale, 0 at the neutral point and -0.25 at the bottom. The curve is concave,
-- because an average rating still shows interest.
-- An unrated row maps to log2(1 + event_weight) ^ repeat_power, which is 1 for one purchase, or to as low as -0.25 if
-- its event weight is negative. In explicit data, an unrated row with no events means only "seen", and maps to 0.5.
-- The result is a multiple of 1/64, so that sums of products are exact in any order.
create or replace macro cf_internal.preference(rating_value, event_weight, curve) as
round(64 * case
    when rating_value is null and event_weight < 0 then 0.25 * greatest(event_weight, -1)
    when rating_value is null and event_weight is not null then pow(log2(1 + event_weight), curve['repeat_power'])
    when curve['bottom'] = curve['high'] or (rating_value is null and curve['is_implicit']) then 1
    when rating_value is null then 0.5
    when rating_value >= curve['neutral']
        then pow(least((rating_value - curve['neutral']) / (curve['high'] - curve['neutral']), 1), 0.7)
    else -0.25 * least((curve['neutral'] - rating_value) / (curve['neutral'] - curve['bottom']), 1)
end) / 64;

-- One row per row of ratings, with the total weight of its events, if any.
create or replace view cf_internal.pairs as
select
    ratings.user_id,
    ratings.movie_id,
    ratings.rating,
    ratings.rated_at,
    stored_event_sums.event_weight,
    (ratings.rating is null and stored_event_sums.event_weight < 0) is true as is_disliked,
    (ratings.rating is null and stored_event_sums.event_weight >= 0 and not stored_event_sums.is_bought) is true as is_only_viewed
from main.ratings
left join stored_event_sums on ratings.user_id = stored_event_sums.user_id and ratings.movie_id = stored_event_sums.movie_id;

-- The same, with the preference that every method and the build use. `scale_table` names cf_internal.scale or a CTE with its
-- row.
create or replace macro cf_internal.preferences_for_scale(scale_table) as table
select
    pairs.* replace (
        case when rating > scale.high then scale.high when rating < scale.low then scale.low else rating end as rating
    ),
    cf_internal.preference(pairs.rating, pairs.event_weight, scale.curve) as preference
from cf_internal.pairs, query_table(scale_table) as scale;

create or replace view cf_internal.preferences as
from cf_internal.preferences_for_scale('cf_internal.scale');
