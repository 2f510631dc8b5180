-- Every scoring method is a weighted sum over a user's score sources, which are their neighbors or their rated movies:
--
--   score(user, movie) = boost(movie) × Σ source_weight(user, source) × item_weight(source, movie) + base(movie)
--
-- The file of a method NAME defines these macros, and no other code depends on how it scores:
--
--   NAME_item_priors()          one row per movie, with its boost and base. api/steps/catalog.sql lists the columns
--   NAME_neighbor_pool()        the step `neighbor_pool`, if the method searches for neighbors
--   NAME_score_sources()        the step `score_sources`
--   NAME_source_item_weights()  the step `source_item_weights`, if the terms read it
--   NAME_terms()                the step `terms`
--   NAME_similar_items()        if it finds similar movies: one row per list and movie, as in api/steps/similar_items.sql
--
-- A list is one query, whose steps are CTEs with the fixed names below. DuckDB binds a macro when it is created, so these
-- empty tables are placeholders for the CTEs until the install ends.

-- One row: the query's options. Computed in api/steps/options.sql.
create temp table options (
    n bigint, length bigint, min_support bigint, include_seen boolean, novelty double, recency double, trend double,
    has_cutoffs boolean, diversity double, max_per map(varchar, bigint), order_by varchar, margin double, faintest_age double,
    shown_free double,
    shown_limit double, has_purchases boolean, low double, high double,
    curve struct(bottom double, neutral double, high double, repeat_power double, is_implicit boolean)
);

-- One row each: the current rating scale, and the cutoffs of a neighbor search. Computed in api/steps/options.sql.
create temp table rating_scale as from cf_internal.scale limit 0;

create temp table cutoffs (
    rated_measure varchar, unrated_measure varchar, rated_overlap bigint, unrated_overlap bigint, candidates bigint,
    neighbors bigint,
    min_similarity double, shrinkage double, max_sources bigint, max_pairs bigint, max_history bigint, is_implicit boolean
);

-- One row per user or movie that may be a neighbor. Computed in views/similarity/nearest.sql.
create temp table neighbor_pool (id varchar, key uinteger, size bigint, rated bigint, square double, pairs bigint);

-- One row: the target movie of why, audience or predict.
create temp table cf_target (movie_id varchar);

-- One row per movie: everything about it that does not depend on the user. Computed in api/steps/catalog.sql.
create temp table catalog (
    method varchar, item integer, movie_id varchar, title varchar, year integer, genres varchar[], raters bigint, likes bigint,
    log_popularity double, recent_activity double, popularity_rank bigint, id_order bigint, boost double, base double,
    base_support bigint, fallback_kind varchar,
    label varchar, factor double, discount double, pin integer, is_hidden boolean, is_ignored boolean, is_eligible boolean,
    fallback_rank bigint, likes_rank bigint, similar_fallback_rank bigint
);

-- One row per list and movie in the request's interactions. Computed in api/steps/history.sql.
create temp table history (
    list_key integer, user_id varchar, movie_id varchar, item integer, label varchar,
    rating double, rated_at timestamp, event_weight double, is_source boolean, is_owned boolean, is_excluded boolean,
    times double, impression_decay double, n bigint, recency double, faintest_age double, margin double, low double, high double,
    curve struct(bottom double, neutral double, high double, repeat_power double, is_implicit boolean)
);

-- For similar movies and baskets: one row per list, with the ids of its source items and of its excluded items.
create temp table cf_requests (list_key integer, source_ids varchar[], denied varchar[]);

-- The same, with the columns that api/steps/similar_items.sql adds.
create temp table source_items (
    list_key integer, source_ids varchar[], denied varchar[], source_item integer, source varchar, source_genres varchar[],
    source_log_popularity double, source_raters bigint
);

-- One row per list and score source. kind is user, movie or again, and source is the label used in reasons. rating and
-- similarity give the predicted rating of a method that has no model.
create temp table score_sources (
    list_key integer, source_id varchar, kind varchar, source varchar, source_weight double, rating double, similarity double,
    by_rating boolean, size bigint
);

-- The weights from each source to the items that it scores. Each method has only the columns that its terms read.
create temp table source_item_weights (
    list_key integer, source_id varchar, item integer, item_weight double, rating double, similarity double,
    source_weight double, items integer[], weights float[],
    are_content_based boolean[]
);

-- One row per list, source and movie. They are too many to materialize, so each step that reads them recomputes them. If the
-- terms have a divisor, their sum is divided by the sum of the divisors, which gives a weighted mean. is_content_based marks
-- a weight that comes from the two movies' descriptions.
create temp table terms as
select *, 0 as item, source_weight as item_weight, source_weight as contribution, true as is_content_based, source_weight as divisor
from score_sources;

-- One row per list and movie with a term. api/steps/ranked.sql creates it.
create temp table item_totals (list_key integer, item integer, total double, support bigint, impression_decay double);

-- One row per list and top-scoring movie. Computed in api/steps/ranked.sql.
create temp view top_items as select 0 as list_key, (0::double, 0, 0, 0) as entry, 0 as rank;

create temp view fallback_requests as from cf_requests;

-- One row: the options of the placement passed to a public macro. Computed in api/steps/placement.sql.
create temp table cf_placement (options json);

-- Dispatches to a method's macro at bind time, so that no other method is planned.
create or replace macro cf_internal.step(method, name) as table
from query('from cf_internal.' || case
    when starts_with(method, 'my_') then 'custom_' || name || '(''' || method || ''')' else method || '_' || name || '()'
end);

-- Validates a method name. It must be in `choices` or, for a user's list, name a custom method (custom.sql). "auto" resolves
-- to learned if the last build selected the model and `cutoffs` is empty, and to `default_method` otherwise.
create or replace macro cf_internal.resolve_method(method_name, cutoffs, choices, default_method) as
case
    when method_name is null or method_name ilike 'auto'
        then case when cutoffs = '' and cf_internal.auto_method() = 'learned' then 'learned' else default_method end
    when lower(method_name) in string_split(choices, ', ') then lower(method_name)
    when contains(choices, 'again') and regexp_full_match(lower(method_name), 'my_[a-z0-9_]+') then lower(method_name)
    else cf_internal.raise_error(
        'invalid_choice', concat('Unknown method "', method_name, '". Choose from: auto, ', choices, '.'), 'method', method_name
    )
end;

create or replace macro cf_internal.method(method_name, cutoffs := '') as
cf_internal.resolve_method(method_name, cutoffs, 'learned, user, item, textbook, genre, popular, trending, again', 'user');

create or replace macro cf_internal.similar_method(method_name, cutoffs := '') as
cf_internal.resolve_method(method_name, cutoffs, 'learned, item, genre', 'item');

create or replace macro cf_internal.audience_method(method_name, cutoffs := '') as
cf_internal.resolve_method(method_name, cutoffs, 'learned, user, item, textbook, genre, again', 'user');

create or replace macro cf_internal.neighbor_method(method_name, cutoffs := '') as
cf_internal.resolve_method(method_name, 'any', 'user, textbook', 'user');

-- For a query type with no scoring method: the method whose item priors are fastest to read.
create or replace macro cf_internal.fastest_method() as
case when cf_internal.model_kind() = 'absent' then 'popular' else 'learned' end;
