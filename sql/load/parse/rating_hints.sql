-- Returns values of the options `unrated` and `scale` with which a file's rejected ratings would load.
-- The variable has_unrated is whether the option `unrated` is already set.
with rejected_numbers as (
    select numbers.*
    from cf_numbers as numbers, cf_bounds
    where
        numbers.rating not between cf_bounds.low and cf_bounds.high
        or (numbers.problem is not null and numbers.rating is null and not cf_is_error(numbers.spelling))
)

select min(spelling) as unrated, null::double[] as scale
from rejected_numbers
having count(*) = 1 and len(min(spelling)) <= 40 and not getvariable('has_unrated')
union all
select null, [least(min(rating), min(low)), greatest(max(rating), max(high))]
from rejected_numbers, cf_bounds
where rating is not null and problem is null
having count(*) > 0;
