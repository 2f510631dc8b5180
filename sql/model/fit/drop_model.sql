-- Deletes the stored model. Run live_views.sql and lookups.sql afterwards to clear the derived tables.
delete from cf_internal.model;
delete from cf_internal.model_movies;
delete from cf_internal.model_weights;
delete from cf_internal.model_residuals;
