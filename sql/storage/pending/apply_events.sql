-- Applies the events in the variable `posted` to a reader's pairs.
insert or replace into main.pairs by name
with entries as (
    from cf_internal.split_entries(getvariable('posted'))
),

posted as (
    from cf_internal.posted_lines('entries')
)

select coalesce(user_id, '') as user_key, * from cf_internal.pairs_with_pending('posted');
