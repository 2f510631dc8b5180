-- The reference time is the latest timestamp in the data, ignoring a few late outliers. It is never the system clock.

-- One row per day with any rating or event.
create or replace view cf_internal.daily_activity as
with activity as (
    select user_id as actor, rated_at as moment from main.ratings
    union all
    select coalesce(user_id, order_id), happened_at from main.events where quantity > returned
)

select moment::date as day, count(*) as lines, min(actor) as min_actor, max(actor) as max_actor, max(moment) as latest
from activity
where isfinite(moment)
group by day;

-- One row: the reference time, for a table like cf_internal.daily_activity. A day's weight is its row count, or 1 if all its
-- rows are one user's. The days after a gap of over 180 days are ignored if their weight is at most 3 or 0.5% of the total,
-- and at most a quarter of the total. The days after a gap of over 30 days are ignored if their weight is at most 0.1% of
-- the total.
create or replace macro cf_internal.reference_time_of(days) as table
with day_weights as (
    select day, max(latest) as latest, case when min(min_actor) = max(max_actor) then 1 else sum(lines) end as day_weight
    from query_table(days)
    group by day
),

gaps as (
    select
        latest,
        lead(day) over (order by day) - day as gap,
        sum(day_weight) over (order by day desc) - day_weight as later_weight,
        sum(day_weight) over () as total_weight
    from day_weights
)

select min(latest) as moment
from gaps
where
    gap is null
    or (gap > 180 and later_weight <= least(greatest(3, 0.005 * total_weight), 0.25 * total_weight))
    or (gap > 30 and later_weight <= 0.001 * total_weight);

create or replace view cf_internal.local_reference_time as
from cf_internal.reference_time_of('cf_internal.daily_activity');

create or replace view cf_internal.reference_time as
select coalesce((select latest from cf_internal.spark_rating_stats), moment) as moment from cf_internal.local_reference_time;

-- The number of valid rows in the loader's table `source` that are dated over 30 days after the reference time, and the line
-- and date of the first. There is no row if there are none.
create or replace macro cf_internal.late_row_summary(source) as table
select count(*) as row_count, min(line) as first_line, min_by(rated_at, line)::date as first_date
from query_table(source)
where problem is null and rated_at > (select moment + interval 30 day from cf_internal.reference_time)
having count(*) > 0;
