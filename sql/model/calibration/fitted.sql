-- Sets the variable `fitted`, rounded so that all DuckDB versions agree, and drops the calibration's tables.
set variable fitted = coalesce(getvariable('fitted'), (
    select map(list(entry.key order by entry.key), list(format('{:.3g}', entry.value)::double order by entry.key))
    from (
        select unnest(map_entries(map_concat(
            cf_internal.default_hyperparameters(getvariable('is_dated')),
            if(getvariable('needs_calibration'), getvariable('calibrated')::map(varchar, double), null),
            map {'opinions': getvariable('total_preference_count')::double, 'is_ordered': getvariable('is_ordered')::double}
        ))) as entry
    )
    where entry.value is not null
));

drop table if exists cf_solved_weights;
drop table if exists cf_residual_weights;
drop table if exists cf_squares;
