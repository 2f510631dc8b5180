-- Returns one row per movie in a profile, with its latest rating and that rating's time. If the variables low and high
-- give the profile's scale, the rating is mapped linearly to the database's scale, which a profile never changes.
select cf_internal.raise_error('out_of_range', format(
    'Line {} of the profile has the rating {:g}, but this scale is {:g} to {:g}.',
    line, rating, scale.low, scale.high
), 'scale', hint := 'Specify the profile''s scale.', example := {'scale': [1, 10]})
from cf_parsed, cf_internal.scale
where getvariable('low') is null and scale.has_ratings and rating not between scale.low and scale.high;

select
    cf_matches.movie_id,
    case
        when not scale.has_ratings then null
        when getvariable('low') is null then cf_parsed.rating
        else round(
            scale.low + (cf_parsed.rating - getvariable('low')) * (scale.high - scale.low)
            / (getvariable('high') - getvariable('low')),
            9
        )
    end as rating,
    cf_parsed.rated_at
from cf_parsed
inner join cf_matches on cf_parsed.line = cf_matches.line
cross join cf_internal.scale
where cf_matches.match_count = 1
qualify row_number() over (
    partition by cf_matches.movie_id
    order by cf_precedence(cf_parsed.rating, cf_parsed.rated_at, cf_parsed.line) desc
) = 1
order by cf_matches.movie_id;
