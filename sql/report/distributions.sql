-- The report's three histograms, one row per bin. 'rating' counts each rating value; a scale with over 25 values is cut into 20 bins.
-- 'user' and 'movie' count the users, and the movies, that have 1, 2 to 3, 4 to 7 ratings, and so on.
with rating_scale as (
    select count(distinct rating) as value_count, (max(rating) - min(rating)) / 20 as bin_width from main.ratings
),

binned_values as (
    select 'rating' as histogram, if(value_count <= 25, rating, round(rating / bin_width) * bin_width) as bin
    from main.ratings, rating_scale
    where rating is not null
    union all
    select 'user', pow(2, floor(log2(count(*)))) from main.ratings group by user_id
    union all
    select 'movie', pow(2, floor(log2(count(*)))) from main.ratings group by movie_id
)

select histogram, bin, count(*) as frequency
from binned_values
group by histogram, bin
order by histogram, bin;
