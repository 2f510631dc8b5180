-- Adds the lists in cf_entries to served, and deletes rows older than served_days. A user's first list in an experiment is retained, since
-- the significance test needs its time.
insert into main.served by name
with lists as materialized (
    select unnest(from_json(body, '{
        "list_id": "varchar", "served_at": "timestamp", "user_id": "varchar", "question": "varchar", "variant": "varchar",
        "movie_ids": "varchar[]", "placement": "varchar", "experiment": "integer"
    }'))
    from cf_entries
)

from lists anti join main.served using (list_id) anti join cf_internal.forgotten_users_in('lists') using (user_id);

delete from main.served
where epoch(served_at) < epoch(cf_internal.utc_now()) - 86400 * (select setting['served_days']::double from cf_internal.config)
    and (variant is null or (user_id, served_at) not in (select (user_id, entered_at) from cf_internal.experiment_users) or user_id is null);
