-- again: what a user will buy, or play, again.
--
--   score(u, t) = √(trend_ratio(t)^power × repeat_rate(t)) × Σ event_weight × 0.5 ^ (days / again_half_life)
--
-- The sum is over u's occasions of buying t; the lines of one order are one occasion. Days are counted back from the reference
-- time (views/base/reference_time.sql), and an undated occasion does not decay. A rated movie with no events has no score.
-- trend_ratio and repeat_rate are the last build's, or 1. With include_seen, the methods learned and user add these terms,
-- times again_share, to their own. The build calibrates again_share, the half-life and the power.
create or replace macro cf_internal.again_item_priors() as table
select * replace (null::varchar as fallback_kind) from cf_internal.neutral_item_priors('again');

create or replace macro cf_internal.again_score_sources() as table
-- Where there are purchases, only those count.
with occasions as (
    select
        interaction.list_key,
        interaction.movie_id,
        any_value(interaction.rating) as rating,
        coalesce(max(events.happened_at), any_value(interaction.rated_at)) as moment,
        coalesce(events.is_purchase, true) as is_purchase,
        coalesce(max(events.event_weight), 1) as event_weight,
        case
            when not events.is_purchase then sum(events.quantity)
            when count(events.order_id) + count(events.happened_at) = 0 then count(*)
            else 1
        end as occasion_count
    from history as interaction
    cross join options
    left join cf_internal.effective_events as events
        on interaction.user_id = events.user_id and interaction.movie_id = events.movie_id
    where interaction.is_source and interaction.is_owned and not interaction.is_excluded and case
        when events.movie_id is null then interaction.rating is null
        else events.event_weight > 0 and (events.is_purchase or not options.has_purchases)
    end
    group by interaction.list_key, interaction.movie_id, events.is_purchase, coalesce(events.order_id, events.happened_at::varchar)
),

decay_parameters as materialized (
    select present.moment as now, coalesce(setting['again_half_life']::double, scale.again_half_life) as half_life
    from cf_internal.cached_reference_time as present, cf_internal.config, cf_internal.cached_scale as scale
)

select
    list_key,
    movie_id as source_id,
    'again' as kind,
    concat(
        case when bool_or(is_purchase) then 'bought ' else 'chosen ' end,
        regexp_replace(round(sum(occasion_count))::bigint || ' times', '^[01] times', 'once'),
        ', last on ' || max(moment)::date
    ) as source,
    cf_internal.exact_sum(
        event_weight * occasion_count * cf_internal.decay(
            greatest(epoch(decay_parameters.now) - epoch(moment), 0) / 86400, decay_parameters.half_life
        )
    ) as source_weight,
    any_value(rating) as rating,
    null::double as similarity
from occasions, decay_parameters
group by list_key, movie_id;

-- Each source in `repeat_sources` contributes only to its own movie. Another method's boost does not apply, and is divided
-- out.
create or replace macro cf_internal.repeat_terms(repeat_sources) as table
with repeat_mix as materialized (
    select coalesce(setting['again_share']::double, scale.again_share) as share
    from cf_internal.config, cf_internal.cached_scale as scale
)

select
    score_source.*,
    catalog.item,
    case when catalog.method = 'again' then 1 else repeat_mix.share end
    * cf_internal.repeat_weight(coalesce(cf_internal.trend_boost(built.trend_ratio, options.trend), built.fitted_trend_boost), built.repeat_rate)
    / catalog.boost as item_weight,
    cf_internal.exact_term(nullif(score_source.source_weight, 0) * item_weight) as contribution,
    false as is_content_based,
    null::double as divisor
from query_table(repeat_sources) as score_source
inner join catalog on score_source.source_id = catalog.movie_id
left join cf_internal.items as built on score_source.source_id = built.movie_id
cross join options
cross join repeat_mix;

create or replace macro cf_internal.again_terms() as table
from cf_internal.repeat_terms('score_sources');

-- The step `repeats`: the terms that include_seen adds to the method's. The first overload serves calls without
-- include_seen.
create or replace macro cf_internal.repeats(include_seen "NULL") as table (
    select 0 as list_key where false
), (include_seen) as table (
    with repeat_sources as (
        from cf_internal.again_score_sources() where (select any_value(method) in ('learned', 'user') from catalog)
    )

    from cf_internal.repeat_terms('repeat_sources')
);

create or replace macro cf_internal.with_repeats(previous, repeats_table := 'repeats') as table
from query_table(previous) union all by name from query_table(repeats_table);
