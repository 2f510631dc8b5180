-- The 200 users with the highest score for the movie $movie, by the model's weights alone. The page ranks its audience among these,
-- since scoring everyone takes too long.
select user_id
from cf_internal.all_ratings as rated
left join (select neighbor_id as movie_id, weight from cf_internal.model_weights where movie_id = $movie) as source_weights using (movie_id)
group by user_id
having sum(weight) > 0 and not bool_or(rated.movie_id = $movie)
order by sum(weight) / pow(count(*), (select setting['audience_fairness']::double from cf_internal.config)) desc, user_id
limit 200
