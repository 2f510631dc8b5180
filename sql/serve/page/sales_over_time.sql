-- Units of the movie $movie sold per day, week, month or year, whichever gives about 60 bars or fewer. With no purchases, ratings
-- are counted instead. Outliers more than 60 days after the data's current time share one last bar.
with sold as materialized (
    select happened_at as event_time, quantity from cf_internal.effective_events where movie_id = $movie and is_purchase
),

lines as materialized (
    select *, true as is_sale from sold where event_time is not null
    union all
    select rated_at, 1, false from cf_internal.all_ratings where movie_id = $movie and rated_at is not null and not exists (from sold)
),

lines_with_outlier_flag as materialized (
    select lines.*, now, (event_time > now + interval 60 days and min(event_time) over () <= now) is true as is_outlier
    from lines, (select moment as now from cf_internal.cached_reference_time)
),

time_range as (
    select *, case when days <= 60 then 'day' when days <= 420 then 'week' when days <= 1800 then 'month' else 'year' end as unit
    from (
        select min(event_time) as first_time, greatest(max(event_time), any_value(now)) as last_time, last_time::date - first_time::date as days,
            bool_or(is_sale) as is_sale
        from lines_with_outlier_flag
        where not is_outlier
    )
),

periods as (
    select unit, is_sale, unnest(generate_series(date_trunc(unit, first_time), last_time, ('1 ' || unit)::interval)) as start
    from time_range
    where first_time is not null
)

select
    case unit when 'year' then strftime(start, '%Y') when 'month' then strftime(start, '%b %Y') else strftime(start, '%-d %b %Y') end
        as label,
    coalesce(sum(quantity), 0) as amount, unit, periods.is_sale, start
from periods
left join lines_with_outlier_flag on date_trunc(unit, lines_with_outlier_flag.event_time) = start and not is_outlier
group by start, unit, periods.is_sale
union all
select 'later', sum(quantity), unit, time_range.is_sale, null from lines_with_outlier_flag, time_range where is_outlier group by unit, time_range.is_sale
order by start nulls last
