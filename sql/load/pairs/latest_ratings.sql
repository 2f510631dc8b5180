-- Creates cf_incoming: the valid rows of cf_cleaned, one per user and movie. Returns the number of superseded rows.
create or replace temp table cf_duplicate_rows as
-- Only rows that share a hash can be duplicates, and grouping hashes takes far less memory than grouping ids.
with duplicate_hashes as (
    select hash(user_id, movie_id) as pair_hash from cf_cleaned where problem is null group by pair_hash having count(*) > 1
)

select cf_cleaned.rowid as row_key
from cf_cleaned
semi join duplicate_hashes on hash(user_id, movie_id) = duplicate_hashes.pair_hash
where cf_cleaned.problem is null
qualify row_number() over (
    partition by user_id, movie_id order by cf_precedence(rating, rated_at, (line, cf_cleaned.rowid)) desc
) > 1;

create or replace temp view cf_incoming as
select user_id, movie_id, rating, rated_at
from cf_cleaned
where problem is null and rowid not in (select row_key from cf_duplicate_rows);

select count(*) from cf_duplicate_rows;
