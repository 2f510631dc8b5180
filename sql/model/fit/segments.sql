-- cf_preferences with each row's history segment and residual: rating minus the bias baseline, in quarters of the rating range.
-- Pairing a whole history is quadratic, so a long history is split into equal segments. In ordered data, strengths are paired
-- only within model_window, and a span is that many rows. If there are ratings, the span keys of different segments are not
-- adjacent, so no window crosses a segment boundary.
create temp table if not exists cf_user_biases (user_key integer, bias double);
create temp table if not exists cf_movie_biases (movie_key integer, bias double);

create or replace temp table cf_segments as
with segmented_preferences as (
    select
        preferences.*,
        preferences.user_key::bigint << 32 as user_offset,
        cf_segment_index(position, history_length, getvariable('max_segment_length')) as segment_index,
        coalesce(4 * round(
            getvariable('residual_steps') * (preferences.rating - getvariable('mean_rating') - users.bias - movies.bias)
            / nullif(getvariable('scale')['high'] - getvariable('scale')['low'], 0)
        ) / getvariable('residual_steps'), 0) as residual
    from cf_preferences as preferences
    left join cf_user_biases as users on preferences.user_key = users.user_key
    left join cf_movie_biases as movies on preferences.movie_key = movies.movie_key
)

select
    movie_key,
    history_length,
    position,
    event_time,
    strength,
    residual::float as residual,
    rating is not null as is_rated,
    user_offset + segment_index as segment_key,
    user_offset + position // cf_setting('model_window')::integer
    + if(getvariable('scale')['has_ratings'], 2 * segment_index, 0) as span_key
from segmented_preferences
order by span_key;

-- One row per movie: the diagonals of G, the matrix of pairs' summed strengths, and of H, the same for residuals.
create or replace temp table cf_squares as
select
    movie_key,
    sum(strength * strength) as square,
    sum(residual::double * residual) * if(getvariable('is_ordered'), 2, 1) as residual_square,
    count(*) filter (is_rated) as rating_count
from cf_segments
group by movie_key;
