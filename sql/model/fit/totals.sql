-- Sets the variables that summarize all users.
set variable preference_count = (select preference_count from cf_user_totals);

set variable is_dated = (
    select coalesce(has_order >= getvariable('dated_share') * may_have_order, false) from cf_user_totals
);

-- With large baskets, sequence carries little information, so whole histories are paired.
set variable is_ordered = getvariable('is_dated')
    and coalesce(
        cf_setting('model_use_order') > 0, (select has_order / timestamp_count < getvariable('large_basket_size') from cf_user_totals)
    );

set variable max_segment_length = cf_setting(if(getvariable('is_dated'), 'model_dated_run', 'model_long_run'));

set variable has_residuals = getvariable('scale')['has_ratings'];
