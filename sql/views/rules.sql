-- The evaluation of `rules` per movie. Where rules overlap, hide and ignore take precedence, boosts multiply, and the lowest
-- pin position wins.
create or replace view cf_internal.all_rules as
from main.rules;

-- The current time, in UTC.
create or replace macro cf_internal.utc_now() as
make_timestamp(epoch_us(now()));

-- One row per rule in `rules_table` and movie that it matches, with the rule's factor for that movie. A movie matches if it
-- meets every condition with any of its values, so one that lacks an attribute does not match. A movie that lacks a boost's
-- factor_attribute gets the median of the other movies.
create or replace macro cf_internal.rule_matches(rules_table) as table
-- A condition is (attribute, allowed values, minimum, maximum). A range-only condition has '' as its value. Every movie gets
-- the sentinel genre "|", which a rule with no condition matches. factor_attribute is the last condition, and is optional.
with rule_conditions as (
    select *, list_concat(
        [(entry.key, string_split(lower(entry.value), '|'), null::double, null::double) for entry in map_entries(attribute)],
        [(entry.key, [''], entry.value, null) for entry in map_entries(at_least)],
        [(entry.key, [''], null, entry.value) for entry in map_entries(at_most)],
        case when factor_attribute is not null then [('genre', ['|'], null, null), (factor_attribute, [''], null, null)] end
    ) as conditions
    from query_table(rules_table)
),

requirements as materialized (
    select
        rule_id, movie_id, action, factor, place, condition_count - (factor_attribute is not null)::integer as required_count,
        condition_index,
        lower(condition[1]) as name, unnest(condition[2]) as key,
        condition[3] as low, condition[4] as high, factor_attribute is not null and condition_index = condition_count as is_factor
    from (
        select
            *, len(conditions) as condition_count, unnest(conditions) as condition,
            generate_subscripts(conditions, 1) as condition_index
        from rule_conditions
    )
),

movie_values as (
    select movie_id, name, value, unnest([lower(value), '']) as key
    from (from cf_internal.all_attributes union all select movie_id, 'genre', unnest(genres || ['|']) from cf_internal.all_movies)
    where name in (select name from requirements)
),

matched_requirements as (
    select
        requirements.* replace (movie_values.movie_id as movie_id),
        case when key = '' then cf_internal.parse_amount(value) else 0 end as amount
    from movie_values
    inner join requirements using (name, key)
    where coalesce(requirements.movie_id = movie_values.movie_id, true)
)

select rule_id, movie_id, action, factor, place
from query_table(rules_table)
where attribute is null and at_least is null and at_most is null and factor_attribute is null
union all
select
    rule_id, movie_id, action,
    coalesce(factor, 1) * greatest(coalesce(movie_factor, median(movie_factor) over (partition by rule_id), 1), 0), place
from (
    select rule_id, movie_id, action, factor, place, max(case when is_factor then amount end) as movie_factor
    from matched_requirements
    where amount between coalesce(low, amount) and coalesce(high, amount)
    group by rule_id, movie_id, action, factor, place, required_count
    having bit_count(bit_or(case when not is_factor then 1::bigint << condition_index end)) = required_count
);

create or replace view cf_internal.active_rules as
select * rename (placement as rule_placement)
from main.rules
where coalesce(starts_at <= cf_internal.utc_now(), true) and coalesce(ends_at > cf_internal.utc_now(), true);

-- The times at which the set of active rules changes, in order, as epoch microseconds.
create or replace view cf_internal.rule_times as
select epoch_us(changes_at)
from (select unnest([starts_at, ends_at]) as changes_at from main.rules) where isfinite(changes_at) order by changes_at;

-- One row per rule: its state, and how many of the known movies it matches.
create or replace macro cf_internal.rule_list() as table
select
    rules.*,
    case when starts_at > cf_internal.utc_now() then 'waiting' when ends_at <= cf_internal.utc_now() then 'ended' else 'on' end
        as state,
    coalesce(match_counts.matches, 0) as matches,
    movies.title
from cf_internal.all_rules as rules
left join (
    select rule_id, count(*) as matches
    from cf_internal.rule_matches('cf_internal.all_rules')
    where movie_id in (select movie_id from cf_internal.all_movies union all select movie_id from cf_internal.items)
    group by rule_id
) as match_counts using (rule_id)
left join cf_internal.all_movies as movies on rules.movie_id = movies.movie_id
order by rule_id;

-- The movies that the rule `pin_id` matches, and that are for sale and neither hidden nor ignored.
create or replace macro cf_internal.visible_pin_matches(pin_id) as table
select movie_id from cf_internal.rule_matches('cf_internal.all_rules') where rule_id = pin_id
except
select movie_id from cf_internal.rule_matches('cf_internal.active_rules') where action in ('hide', 'ignore')
except
select movie_id from cf_internal.not_for_sale;
