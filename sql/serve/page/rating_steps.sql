-- The ratings that a visitor can select: both ends of a binary scale, whole or half points if there are few enough, or else five values.
with scale as (
    select low, high, (select count(distinct rating) from cf_internal.all_ratings) as value_count,
        (select bool_and(rating = round(rating)) from cf_internal.all_ratings) as are_integers
    from cf_internal.cached_scale
    where has_ratings and low < high
),

scale_with_step as (
    select low, high, case
        when value_count <= 2 and high - low <= 2 then 1
        when are_integers and high - low <= 10 then high - low
        when high - low <= 5 then 2 * (high - low)
        else 4
    end::integer as step_count
    from scale
)

select low + (high - low) * unnest(range(greatest(step_count, 1) + 1)) / greatest(step_count, 1) from scale_with_step;
