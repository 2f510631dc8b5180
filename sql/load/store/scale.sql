-- Stores the variables low and high as the rating scale. If they are NULL, the scale is inferred from the ratings.
update main.settings
set value = if(name = 'scale_min', getvariable('low'), getvariable('high'))
where name in ('scale_min', 'scale_max');

select cf_internal.raise_error('out_of_range', format(
    'scale must cover all ratings, which range from {:g} to {:g}; got {:g} to {:g}.',
    min(rating), max(rating), getvariable('low')::double, getvariable('high')::double
), 'scale', [getvariable('low'), getvariable('high')])
from main.ratings
having min(rating) < getvariable('low') or max(rating) > getvariable('high');
