-- Deletes rows of totals and rows with no item from cf_cleaned, and returns the two counts.
set variable initial_count = (select count(*) from cf_cleaned);

-- A file's final row of totals lacks a user or a movie, and either contains a word such as "Total" or has only numbers.
delete from cf_cleaned
where (user_id is null or movie_id is null)
    and line in (select max(line) from cf_cleaned group by line // cf_lines_per_file())
    and (
        coalesce(user_id, movie_id, order_id, title, kind, rated_at::varchar) is null and quantity is not null
        or list_bool_or([
            regexp_full_match(lower(cell), '((grand|sub|overall|report) ?)?(totals?|sum|summe|gesamt|totale|totaal)\b[^\pL]*(\(.*\))?')
            for cell in [user_id, movie_id, order_id, title, kind, status] || string_split(coalesce(content, ''), ', ')
        ])
    );

set variable totals_count = getvariable('initial_count') - (select count(*) from cf_cleaned);

-- Some kinds never have an item, such as logins. In a known export format, every row with no item is deleted.
delete from cf_cleaned
where getvariable('has_bad_rows') and problem = 'there is no movie'
    and (getvariable('is_known_export') or kind in (select kind from cf_cleaned group by kind having count(movie_id) = 0));

select getvariable('totals_count'), getvariable('initial_count') - getvariable('totals_count') - count(*) from cf_cleaned;
