-- Out-of-core pairing. Each block of movies scans all of cf_segments, so if that exceeds memory it is paired in chunks of users.
-- The caller loads each chunk into cf_segments, appends its sums to cf_partial_sums, and finally reads cf_merged_pair_sums.
alter table cf_segments rename to cf_all_segments;

create or replace temp table cf_partial_sums (movie_key integer, other_key integer, product double, lead double, residual double);

-- One block's sums over all chunks, with the columns of cf_pair_sums.
create or replace temp view cf_merged_pair_sums as
select movie_key, other_key, sum(product) as product, sum(lead) as lead, sum(residual) as residual
from cf_partial_sums
where movie_key between getvariable('first_key') and getvariable('last_key')
group by movie_key, other_key;

-- Returns the span_key range of each chunk, which has about `chunk_rows` rows.
with user_chunks as (
    select span_key >> 32 as user_key, (sum(count(*)) over (order by user_key) - 1) // getvariable('chunk_rows') as chunk
    from cf_all_segments
    group by user_key
)

select min(user_key) << 32 as first_span, (max(user_key) + 1 << 32) - 1 as last_span from user_chunks group by chunk order by chunk;
