-- A model that format 1 built has a fingerprint made with hash(), and lacks the settings that were added later.
-- If the ratings have changed since the build, its fingerprint stays, and so still differs from the current one.
update cf_internal.model
set
    fingerprint = case
        when fingerprint = (select coalesce(sum(hash(user_id, movie_id, rating, rated_at)), 0) from main.ratings)
            then (select fingerprint from cf_internal.fingerprint)
        else fingerprint
    end,
    settings = map_concat(
        (select map(list(name), list(value)) from (select distinct on (name) * from cf_internal.build_settings)), settings
    )
where getvariable('is_format_1_model');
