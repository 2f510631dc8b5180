-- Constants of the fit that are not settings, and shared macros. docs/formulas.md has the formulas that use them.
-- cfduck/model/fit.py defines the order of the scripts in this directory.

-- Data is dated if this share of the rows of multi-row histories is in histories with at least two distinct timestamps.
set variable dated_share = 0.5;

-- Baskets are large if users average this many movies per timestamp.
set variable large_basket_size = 4;

-- A user's pairs have the weight history_length ^ −power. For ordered data, history_length is capped at model_window.
set variable dated_history_power = 0.15;
set variable undated_history_power = 0.3;

-- Quantization steps per unit. Quantized values have exact sums, which do not depend on the summation order.
set variable preference_steps = 1024;
set variable gap_steps = 256;
set variable residual_steps = 256;

-- Residual products count double if the ratings are at most this many positions apart.
set variable close_gap = 8;

-- In a long ordered history, residuals below this share of the RMS residual are not paired.
set variable min_paired_residual_share = 0.35;

-- Normalized sums below these thresholds have a negligible effect and are pruned. In a large catalog most sums are.
set variable min_product = 0.001;
set variable min_residual_similarity = 0.008;

-- Neighbors are chosen by sum / (square + prior × typical square) ^ power. A power above a cosine's
-- 0.5 prefers specific neighbors to merely popular ones.
set variable popularity_penalty_prior = 10;
set variable popularity_penalty_power = 0.6;

-- A movie's share of the solver budget is proportional to its rater count to this power.
set variable effort_power = 1.5;
set variable min_neighbors = 16;

-- The share of the solver budget that calibration uses.
set variable calibration_effort = 0.3;

-- In unordered data, a movie has at least neighbors_per_rater neighbors per rater, up to unordered_neighbor_cap.
set variable neighbors_per_rater = 6;
set variable unordered_neighbor_cap = 60;

-- Residual sums are divided by (square + prior × typical)^power × (unit × typical)^(0.5 − power) for each of the two movies. A
-- power below a cosine's 0.5 gives a weak similarity more weight when more ratings support it.
set variable residual_prior = 20;
set variable residual_power = 0.375;
set variable residual_unit = 70;

-- The result is raised to this power, which lets a few close neighbors outweigh many distant ones.
set variable residual_sharpness = 1.25;

-- Content similarity: movies that share a feature are compared in groups of content_group_size, and each movie keeps its
-- content_neighbors nearest.
set variable content_group_size = 100;
set variable content_neighbors = 30;

-- A content-based weight is cosine² / (Σ cosine² + content_prior) / (1 + raters / content_raters) ^ content_power.
set variable content_prior = 2;
set variable content_raters = 20;
set variable content_power = 0.25;

-- It is scaled by √agreement, the share of solved weight on content-similar pairs. This is the lower bound of agreement.
set variable min_agreement = 0.02;

-- A movie with fewer than cold_item_raters raters is guaranteed weights from its cold_item_neighbors most similar movies.
set variable cold_item_raters = 5;
set variable cold_item_neighbors = 10;

-- Shrinkage of a movie's repeat rate: the number of pseudo-purchases at the overall rate.
set variable repeat_prior = 10;

-- Block sizes bound memory and do not affect results. Pairs of the dense_movies most rated movies are aggregated in an array, in
-- blocks of at most dense_block_width movies. Other blocks have about block_pairs pairs.
set variable dense_movies = 32000;
set variable dense_block_width = 500;
set variable block_pairs = 8000000;
set variable max_block_rows = 2000000;
set variable block_movies = 20000;
set variable block_cells = 4000000;
set variable block_features = 50000;
set variable block_cases = 400;
set variable chunk_count = 1;

-- Each Spark task overrides these two.
set variable partition_index = 0;
set variable partition_count = 1;

create or replace temp macro cf_is_in_partition(key) as
key % getvariable('partition_count')::integer = getvariable('partition_index')::integer;

create or replace temp macro cf_setting(name) as
getvariable('setting')[name]::double;

-- A hash that, unlike hash(), is the same in every DuckDB version.
create or replace temp macro cf_stable_hash(id) as
(md5_number_lower(id) % 2147483647)::bigint;

-- Packs a non-negative value and an integer key into a double that sorts by value, with ties going to the smaller key. The last
-- term matters only when value is 0. Top-k aggregates are much faster on doubles than on structs.
create or replace temp macro cf_sort_key(value, key) as
value::float::double * (1 - key * pow(2, -50)) - key * 1e-300;

create or replace temp macro cf_discount_by_popularity(weight, raters) as
weight * pow(raters + 1, -cf_setting('model_popularity_discount'));

-- One row per row of `counts` (movie_id, times, repeats): the movie's share of repeat purchases, shrunk toward the overall share
-- and divided by it. Empty if there are no repeat purchases.
create or replace temp macro cf_repeat_rates(counts) as table
with overall as (
    select sum(repeats) / sum(times) as share from query_table(counts) having share > 0
)

select movie_id, (repeats / overall.share + getvariable('repeat_prior')) / (times + getvariable('repeat_prior')) as rate
from query_table(counts), overall;

-- The segment that contains row_index, when a history is split into equal segments of at most max_length rows.
create or replace temp macro cf_segment_index(row_index, history_length, max_length) as
row_index::bigint * ((history_length - 1) // max_length::bigint + 1) // history_length;

-- Variables derived from the stored settings and the rating scale.
set variable setting = (select map(list(name), list(value)) from cf_internal.validated_settings);

set variable scale = (select scale from cf_internal.scale);

set variable mean_rating = getvariable('scale')['mean'];

set variable gap_weights = [
    round(getvariable('gap_steps') * pow(gap, -0.25)) for gap in generate_series(1, cf_setting('model_window')::integer)
];
