-- Replaces the stored model with that of the attached database cf_built.
delete from cf_internal.model;
delete from cf_internal.model_movies;
delete from cf_internal.model_weights;
delete from cf_internal.model_residuals;

insert into cf_internal.model by name from cf_built.cf_internal.model;
insert into cf_internal.model_movies by name from cf_built.cf_internal.model_movies;
insert into cf_internal.model_weights by name from cf_built.cf_internal.model_weights;
insert into cf_internal.model_residuals by name from cf_built.cf_internal.model_residuals;
