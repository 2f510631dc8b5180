-- Creates cf_relevant: the held-out movies that were liked by users with a training row, and are new to them unless the variable
-- include_seen is set. Also creates cf_test_users, those users in shuffled order. Returns the fold's row and user counts.
-- With guest-only data or the variable by_order, each held-out order is treated as a user. One line is hidden, to be predicted
-- from the others in cf_visible_lines. One visible line is the seed item for similar.
create or replace temp table cf_order_lines as
select
    chr(31) || order_id as user_id,
    movie_id,
    row_number() over shuffled = 1 as is_hidden,
    row_number() over shuffled = 2 as is_seed
from (
    select distinct concat_ws(' of ', order_id, user_id) as order_id, movie_id
    from cf_split_rows
    where subset = 'test' and is_positive and order_id is not null
)
where getvariable('by_order') or not exists (from cf_split_rows where user_id is not null)
window shuffled as (partition by order_id order by md5(concat(order_id, ':', movie_id)))
qualify count(*) over (partition by order_id) > 1;

create or replace temp view cf_visible_lines as
select user_id, movie_id, false as is_disliked, false as is_only_viewed from cf_order_lines where not is_hidden;

create or replace temp table cf_relevant as
select user_id, movie_id from cf_order_lines where is_hidden
union all
select cf_test.user_id, cf_test.movie_id
from cf_test
cross join cf_internal.scale
left join cf_internal.pairs as seen on cf_test.user_id = seen.user_id and cf_test.movie_id = seen.movie_id
where
    cf_test.user_id in (select user_id from main.ratings) and not getvariable('by_order')
    and seen.is_disliked is not true
    and (seen.user_id is null or (seen.is_only_viewed and scale.has_purchases) or getvariable('include_seen'))
    and coalesce(cf_test.rating >= coalesce(getvariable('liked'), scale.liked), cf_test.is_logged or scale.is_implicit);

create or replace temp table cf_test_users as
select user_id, row_number() over (order by md5(user_id), user_id) as user_index
from (select distinct user_id from cf_relevant);

select
    coalesce((select nullif(count(*), 0) from main.ratings), (select count(*) from cf_internal.guest_lines)) as train_ratings,
    (select count(*) from cf_test where not getvariable('by_order')) + (select count(*) from cf_order_lines) as test_ratings,
    (select count(*) from cf_test_users) as users,
    (select count(distinct user_id) from cf_test anti join main.ratings using (user_id)) as cold_users,
    (select if(has_ratings and not getvariable('by_order'), coalesce(getvariable('liked'), liked), null)::double from cf_internal.scale) as liked;
