-- If the variants were changed by SQL, ends the recorded experiment and records the one that has been running since. It is backdated to
-- include the served lists that have its id, or belong to no experiment.
create or replace temp table cf_next_experiment as
select
    experiment, variants, salt,
    coalesce((
        select min(served_at) from main.served as served
        where served.experiment = running.experiment or (
            served.experiment is null and variant is not null
            and served_at > (select coalesce(max(coalesce(ended_at, 'infinity')), '-infinity') from main.experiments)
        )
    ), cf_internal.utc_now()) as started_at
from cf_internal.running_experiment as running
where not is_recorded;

update main.experiments
set ended_at = greatest(started_at, (select min(started_at) from cf_next_experiment))
where ended_at is null and exists (from cf_next_experiment);

insert into main.experiments by name from cf_next_experiment where variants is not null;
