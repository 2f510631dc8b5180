-- Fills cf_external_lists from cf_parsed, another system's lists, ordered by rank, then score, then line number. Duplicate movies
-- are removed and the ranks renumbered.
insert into cf_external_lists
with distinct_rows as (
    select user_id, movie_id, min((quantity, -try_cast(id as double), line)) as sort_key
    from cf_parsed
    group by user_id, movie_id
)

select user_id, movie_id, row_number() over (partition by user_id order by sort_key) from distinct_rows;

select cf_internal.raise_error(
    'no_rows', 'lists has no row whose user and item are both in the ratings. Check that the ids match.', 'lists'
)
where not exists (
    from cf_external_lists
    where user_id in (select user_id from cf_observations) and movie_id in (select movie_id from cf_observations)
);
