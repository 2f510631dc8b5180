-- Applies the id mappings of earlier loads and posted events to cf_cleaned.

-- The server stores a new e-mail address in lower case, so an address that is stored only in lower case is the same user.
update cf_cleaned
set user_id = lower(user_id)
where user_id in (
    select user_id
    from (select distinct user_id from cf_cleaned where user_id <> cf_internal.lower_if_email(user_id))
    where lower(user_id) in (select user_id from cf_internal.stored_event_sums union all select user_id from main.ratings)
        and user_id not in (select user_id from main.ratings)
);

-- A SKU that group_sizes.sql grouped in an earlier load maps to its product. The SKU moves to the column `id`.
update cf_cleaned
set id = cf_cleaned.movie_id, movie_id = joined.movie_id, title = joined.movie_id
from cf_stored_joined_skus as joined
where cf_cleaned.movie_id = joined.sku;
