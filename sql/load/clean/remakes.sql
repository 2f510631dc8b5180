-- For a file with titles as ids and a year column: gives films that share a title distinct ids, such as "Dune (1984)" and
-- "Dune (2021)". If there are ten or more titles and most have several years, the column is the year of rating, and is ignored.
with titles as (
    select movie_id, count(distinct cf_year(year)) > 1 as is_shared
    from cf_cleaned
    group by movie_id
    qualify count(*) over () < 10 or avg(is_shared::integer) over () <= 0.5
)

update cf_cleaned
set movie_id = format('{} ({})', cf_cleaned.movie_id, cf_year(cf_cleaned.year))
from titles
where cf_cleaned.movie_id = titles.movie_id and titles.is_shared and cf_year(cf_cleaned.year) is not null;
