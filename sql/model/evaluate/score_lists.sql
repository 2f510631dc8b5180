-- Scores the top `k` of cf_lists for the first `max_users` in cf_test_users, under the run number `run`.
create or replace temp view cf_expected as
from cf_relevant where user_id in (select user_id from cf_test_users where user_index <= getvariable('max_users'));

insert into cf_user_scores
select getvariable('run'), * from cf_user_metrics('cf_lists', 'cf_expected', getvariable('k'));

-- This run's row for cf_list_scores.
create or replace temp view cf_run_list_scores as
with top as (
    from cf_lists where rank <= getvariable('k')
)

select getvariable('run'), * from cf_variety_metrics('top');

-- This run's rows for cf_hits: each relevant movie, with its rank if it was recommended.
create or replace temp view cf_run_hits as
select
    getvariable('run'), expected.user_id, expected.movie_id, listed.rank, coalesce(movies.raters, 0), coalesce(users.history, 0)
from cf_expected as expected
left join (select user_id, movie_id, min(rank) as rank from cf_lists where rank <= getvariable('k') group by all) as listed
    using (user_id, movie_id)
left join (select movie_id, count(*) as raters from main.ratings group by movie_id) as movies using (movie_id)
left join (select user_id, count(*) as history from main.ratings group by user_id) as users using (user_id);
