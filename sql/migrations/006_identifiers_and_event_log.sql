-- Renames internal tables and columns. install.py reads the table renames from this file, so each has its own line.
alter table cf_internal.elsewhere rename to spark_rating_stats;
alter table cf_internal.dealt_as rename to assignment_visitors;
alter table cf_internal.logged rename to stored_event_sums;
alter table cf_internal.as_loaded rename to load_checksum;
alter table cf_internal.tuned rename to tuned_settings;
alter table cf_internal.origin rename to source_stamps;

alter table cf_internal.stored_event_sums rename column worth to event_weight;
alter table cf_internal.tuned_settings rename column earlier_value to previous_value;
alter table cf_internal.tuned_settings rename column seen_until to data_cutoff;
alter table cf_internal.model_movies rename column heat to recent_popularity;
alter table cf_internal.model_movies rename column rise to trend_ratio;
alter table cf_internal.model_movies rename column liveness to recent_activity;
alter table cf_internal.model_weights rename column is_lent to is_content_based;

comment on column main.events.kind is 'In lower case: purchase, view, cart and so on. The setting weight_KIND gives its weight.';

-- A model that format 4 built multiplies each item's votes by a power of its popularity. Fold that into its weights.
update cf_internal.model_weights as weights
set weight = weights.weight * pow((items.raters + 1) / model.fitted['typical_raters'], model.fitted['popularity_power'])
from cf_internal.model_movies as items, cf_internal.model
where weights.movie_id = items.movie_id and model.fitted['popularity_power'] <> 0;

-- after_install/006_model.sql converts a model that format 1 built, which has shape 1.
set variable is_format_1_model = (select count(*) > 0 from cf_internal.model where shape = 1);
alter table cf_internal.model drop column shape;

alter table main.served add column experiment integer;
comment on column main.served.experiment is 'The experiment that assigned the variant. If NULL, it is the one that was running at served_at.';

-- One row per posted rating. main.ratings does not record which of its rows were posted.
create table cf_internal.posted_ratings (user_id varchar, movie_id varchar, rating double, happened_at timestamp, posted_at timestamp);

-- One row per digest that forget --undo removed from cf_internal.forgotten. It has no effect while that table has the digest again.
create table cf_internal.unforgotten (digest varchar);
