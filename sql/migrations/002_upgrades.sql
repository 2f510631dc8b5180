-- What lets later code install itself.

-- One row: the digest of the installed code, and the public names that the user had taken
-- first. For each of those, cfduck's own object is called cf_NAME.
create table cf_internal.code as
select null::varchar as digest, getvariable('taken_names')::varchar[] as taken_names;

-- The defaults of the installed code, here those of format 1. A setting that differs from its
-- default was changed by the user, and survives an upgrade.
create table cf_internal.defaults as
from (values
    ('n', '10'), ('min_support', '1'), ('novelty', '0'), ('scale_min', null), ('scale_max', null),
    ('neutral_point', '0.35'), ('liked_point', '0.75'), ('textbook_measure', 'pearson'),
    ('textbook_candidates', '100'), ('textbook_neighbors', '50'), ('textbook_min_overlap', '1'),
    ('textbook_min_similarity', '0'), ('textbook_shrinkage', '0'), ('user_measure', 'pearson'),
    ('user_candidates', '200'), ('user_neighbors', '100'), ('user_min_overlap', '2'),
    ('user_min_similarity', '0'), ('user_shrinkage', '25'), ('item_measure', 'jaccard'),
    ('item_candidates', '300'), ('item_neighbors', '50'), ('item_min_overlap', '2'),
    ('item_min_similarity', '0'), ('item_shrinkage', '50'), ('genre_neighbors', '100'),
    ('model_min_ratings', '1000'), ('model_long_run', '200'), ('model_short_run', '15'),
    ('model_effort', '9000'), ('model_max_neighbors', '200'), ('model_max_weights', '80'),
    ('model_ridge', '100'), ('model_ridge_share', '0.6'), ('model_solver_steps', '5'),
    ('model_bias_shrinkage', '2.5'), ('model_residual_neighbors', '200'),
    ('model_residual_shrinkage', '0.12'), ('evaluate_test_share', '0.2'), ('evaluate_seed', '0')
) as format_1 (name, value);

comment on table settings is 'Every default, once. A NULL or a deleted row means the default. Each description says when a change takes effect.';

-- shape is 1 for a model that format 1 built. settings holds those that the build used.
alter table cf_internal.model add column shape integer;
alter table cf_internal.model add column auto_method varchar;
alter table cf_internal.model add column is_dated boolean;
alter table cf_internal.model add column settings map(varchar, varchar);

update cf_internal.model
set
    shape = 1,
    auto_method = getvariable('auto_method'),
    is_dated = false,
    settings = (
        select map(list(defaults.name), list(coalesce(settings.value, defaults.value)))
        from cf_internal.defaults
        left join main.settings using (name)
    );

-- The movie's trend at the build, or NULL for data with no times.
alter table cf_internal.model_movies add column heat double;
alter table cf_internal.model_movies add column rise double;

-- How often the movie is had again by the same user, where the usual is 1.
alter table cf_internal.model_movies add column repeat_rate double;

-- Whether a weight comes mostly from the two movies' descriptions, and not from their raters.
alter table cf_internal.model_weights add column is_lent boolean;

-- In a copy made by "cfduck copy": a stamp of each file that it descends from, as that was then.
create table cf_internal.origin (stamp hugeint);
