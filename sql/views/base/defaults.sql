-- Every setting with its default, its range, and its reader: queries, the build, or both.
create or replace temp table cf_defaults as
from (values
('n', '10', 1, 999999, 'query', 'Rows in a list.'),
('min_support', '1', 0, 1e15, 'query', 'Minimum number of terms in a listed movie''s score. Above 1, lists get no fallback items.'),
('novelty', '0', 0, 1, 'query', 'Scores are divided by (raters + 1) to this power.'),
('recency', null, 0, 4, 'query', 'In dated data, a rating''s weight is 1 / age to this power. NULL means the calibrated value.'),
('trend', null, 0, 10, 'query', 'In dated data, the weight of recent popularity. NULL means the calibrated value.'),
('faintest_age', '0.025', 0, 1, 'query', 'Ratings whose recency weight is below this are ignored.'),
('films', '1', 0, 1, 'query', '1 if the items are films, 0 if they are anything else. A load sets it.'),
('purchases', '0', 0, 1, 'both', '1 if the events include purchases, so that a view does not exclude an item. A load sets it.'),
('scale_min', null, -1e6, 1e6, 'both', 'Bottom of the rating scale. NULL means the lowest rating.'),
('scale_max', null, -1e6, 1e6, 'both', 'Top of the rating scale. NULL means the highest rating.'),
('neutral_point', '0.35', 0, 0.99, 'both', 'Position on the scale, from 0 to 1, of a rating with zero preference.'),
('neutral_margin', '0.2', 0, 1, 'query', 'A rating more than this share of the scale below its user''s mean is not positive evidence.'),
('liked_point', '0.75', 0, 1, 'both', 'Position on the scale, from 0 to 1, from which a rating counts as liked.'),
('repeat_power', '0.4', 0, 2, 'both', 'An unrated pair''s preference is log2(1 + its total event weight) to this power.'),

('shown_free', '3', 0, 1e15, 'query', 'Impressions with no response before an item is demoted for that user.'),
('shown_limit', '15', 1, 1e15, 'query', 'Impressions with no response at which an item''s score reaches 0.'),
('shown_days', '14', 0, 36500, 'query', 'Days for which an impression counts, back from the latest. It is read at each build.'),
('credit_days', '7', 0, 36500, 'query', 'Attribution window: days after a list in which an event for one of its items is attributed to it.'),
('inbox_days', '3', 0, 36500, 'query', 'Days for which an entry stays in the inbox, even after a refresh has ingested it.'),
('offset_days', '30', 1, 36500, 'query', 'Days for which the inbox retains entries for a backup, or for a file that is no longer refreshed.'),
('served_days', '90', 0, 36500, 'query', 'Days after which a refresh drops a row of served.'),

('textbook_measure', 'pearson', null, null, 'query', 'Similarity between users.'),
('textbook_candidates', '100', 1, 1e15, 'query', 'Users compared: those with most movies in common.'),
('textbook_neighbors', '50', 1, 1e15, 'query', 'Number of nearest neighbors.'),
('textbook_min_overlap', '1', 0, 1e15, 'query', 'Minimum number of movies in common.'),
('textbook_min_similarity', '0', -1, 1, 'query', 'Minimum similarity. At 0, only positive ones count.'),
('textbook_shrinkage', '0', 0, 1e15, 'query', 'Similarity is multiplied by overlap / (overlap + this).'),

('user_measure', 'pearson', null, null, 'query', 'Similarity between users. Rows with no ratings use cosine.'),
('user_candidates', '200', 1, 1e15, 'query', 'Users compared: those with most movies in common.'),
('user_neighbors', '100', 1, 1e15, 'query', 'Number of nearest neighbors.'),
('user_min_overlap', '2', 0, 1e15, 'query', 'Minimum number of movies in common. Rows with no ratings use 1.'),
('user_min_similarity', '0', -1, 1, 'query', 'Minimum similarity. At 0, only positive ones count.'),
('user_shrinkage', '25', 0, 1e15, 'query', 'Similarity is multiplied by overlap / (overlap + this).'),

('item_measure', 'jaccard', null, null, 'query', 'Similarity between movies. Rows with no ratings use cosine.'),
('item_candidates', '300', 1, 1e15, 'query', 'Movies compared with each: those with most raters in common.'),
('item_neighbors', '50', 1, 1e15, 'query', 'Number of nearest neighbors for each rated movie.'),
('item_min_overlap', '2', 0, 1e15, 'query', 'Minimum number of raters in common. Rows with no ratings use 1.'),
('item_min_similarity', '0', -1, 1, 'query', 'Minimum similarity. At 0, only positive ones count.'),
('item_shrinkage', '50', 0, 1e15, 'query', 'Similarity is multiplied by overlap / (overlap + this).'),
('item_longest_history', '20000', 1, 1e15, 'query', 'Users with more ratings than this are left out when movies are compared.'),
('item_max_voters', '3000', 1, 1e15, 'query', 'In the methods item and genre, the maximum number of a user''s movies used as sources: the most preferred.'),
('item_max_pairs', '5000000', 1, 1e15, 'query', 'In the method item, the maximum number of movie pairs compared for one user.'),

('genre_neighbors', '100', 1, 999999, 'query', 'Number of nearest neighbors for each rated movie.'),

('again_half_life', null, 0.001, 1e6, 'query', 'Half-life of a purchase in days, for buying again. NULL means the calibrated value.'),
('again_share', null, 0, 1e6, 'query', 'With include_seen, the weight of repeat purchases relative to new items. NULL means the calibrated value.'),

('audience_fairness', '0.3', 0, 2, 'query', 'In an audience, a score is divided by the weight of the user''s history to this power.'),

('model_trial_rows', '400000', 0, 1e9, 'build', 'Maximum number of ratings used to calibrate recency, trend and the other hyperparameters. 0 disables calibration.'),
('model_use_order', null, 0, 1, 'build', 'In dated data, 1 pairs each row with the next few, and 0 whole histories. NULL means 0 if baskets are large.'),
('model_min_ratings', '1000', 0, 1e15, 'build', 'With fewer ratings than this, auto does not use the model.'),
('model_window', '40', 1, 100000, 'build', 'In dated data, how many later ratings each is paired with.'),
('model_hindsight', '0.5', 0, 1, 'build', 'In dated data, the weight of the ratings after a movie, relative to those before it.'),
('model_dated_run', '300', 2, 1e6, 'build', 'In dated ratings, the maximum length of a history segment.'),
('model_long_run', '2000', 2, 1e6, 'build', 'In undated data, the maximum length of a history segment, within which all rows are paired.'),
('model_effort', '9000', 1, 1e9, 'build', 'Matrix cells solved in all, per square root of the ratings.'),
('model_max_neighbors', '100', 1, 2000, 'build', 'Maximum number of neighbors that get a weight for one movie.'),
('model_max_weights', '60', 1, 999999, 'build', 'Maximum number of weights stored from one movie to others.'),
('model_ridge', '60', 0.001, 1e9, 'build', 'Ridge penalty, in units of the mean squared preference.'),
('model_ridge_share', '0.4', 0, 1000, 'build', 'Further penalty, as a share of the neighbor''s own sum of squares.'),
('model_popularity_discount', '0.1', -1, 1, 'build', 'Weights for a movie are divided by (raters + 1) to this power.'),
('model_lending', '1.5', 0, 1000, 'build', 'Strength of the content-based weights from titles, genres and attributes. 0 disables them.'),
('model_solver_steps', '5', 1, 1000, 'build', 'Steps of conjugate gradient.'),
('model_bias_shrinkage', '2.5', 0, 1e9, 'build', 'Pseudo-count of average ratings that shrinks each user''s and movie''s bias.'),
('model_short_history', '50', 0, 1e15, 'build', 'In a dated history longer than this, residuals near zero are not paired.'),
('model_residual_neighbors', '200', 1, 999999, 'build', 'Maximum number of neighbors stored for correcting a movie''s predicted rating.'),
('model_residual_shrinkage', '0.12', 0, 1e9, 'build', 'Weight of "no correction" in a predicted rating.'),

('evaluate_test_share', '0.2', 0.0001, 0.9999, 'query', 'Share of ratings that evaluate holds out.'),
('evaluate_date_share', '0.1', 0.0001, 0.9999, 'query', 'The same for a split by date that is given no day.'),
('evaluate_slow_users', '300', 1, 1e15, 'query', 'Above 200,000 ratings, methods that search for neighbors at query time are scored on this many users.'),
('evaluate_seed', '0', -1e18, 1e18, 'query', 'Seed of the random split.')
) as defaults (name, value, low, high, read_by, meaning);

-- Settings that the user changed are preserved. The others get the new defaults.
create or replace temp table cf_changed as
select settings.name, settings.value, settings.description
from main.settings
left join cf_internal.defaults as old on settings.name = old.name
where
    settings.value is not null
    and settings.value is distinct from old.value
    and (try_cast(settings.value as double) = try_cast(old.value as double)) is not true;

delete from main.settings;

insert into main.settings (name, value, description)
select
    name,
    coalesce(cf_changed.value, cf_defaults.value),
    coalesce(
        cf_defaults.meaning || case cf_defaults.read_by
            when 'query' then ' Takes effect at once.'
            when 'build' then ' Takes effect at the next build.'
            else ' Takes effect at once, and in the model at the next build.'
        end,
        case when name in (select name from cf_internal.defaults) then 'No longer used.' end,
        cf_changed.description
    )
from cf_defaults
full join cf_changed using (name)
order by cf_defaults.rowid, name;

create or replace table cf_internal.defaults as
select name, value, low::double as low, high::double as high, read_by from cf_defaults;

drop table cf_defaults;
drop table cf_changed;
