-- Macros that parse times. They are temporary, so they last as long as the connection.

-- Group 1 or 2 of a date such as 01/02/2024, or NULL for any other text.
create or replace temp macro cf_date_part(cell, part) as
try_cast(regexp_extract(cell, '^(\d\d?)[-/. ]+(\d\d?)[-/., ]+(?:\d{4}|\d\d)(?:$|\D)', part) as integer);

-- Whether the cell is a placeholder for a missing date.
create or replace temp macro cf_is_null_time(cell) as
cell in ('0', '-1', '00000000', '99999999', '0000-00-00', '0000-00-00 00:00:00', '00/00/0000', '00.00.0000');

-- Seconds, milliseconds, microseconds or nanoseconds since 1970, distinguished by magnitude.
create or replace temp macro cf_epoch(number) as
try(make_timestamp((number * case
    when abs(number) < 1e11 then 1e6
    when abs(number) < 1e14 then 1e3
    when abs(number) < 1e17 then 1
    else 1e-3
end)::bigint));

create or replace temp macro cf_time_of_day_pattern() as
'(?i)(?:T|\bat )?(\d\d?:\d\d(?::\d\d(?:\.\d{1,6})?)?)\d*\s*([ap]m)?\s*(?:Z|UTC|GMT)?(?:([-+])(\d\d?):?(\d\d)?)?';

-- The time of day in a cell, converted to UTC if it has an offset. NULL if it is invalid.
create or replace temp macro cf_time_of_day(cell) as
coalesce(try_strptime(
    '1970-01-01 ' || regexp_replace(regexp_extract(cell, cf_time_of_day_pattern()), cf_time_of_day_pattern(), '\1\2'),
    ['%Y-%m-%d %H:%M:%S', '%Y-%m-%d %H:%M', '%Y-%m-%d %I:%M:%S%p', '%Y-%m-%d %I:%M%p', '%Y-%m-%d %H:%M:%S.%f']
), if(':' in cell, null, timestamp '1970-01-01')) - timestamp '1970-01-01'
- if(regexp_extract(cell, cf_time_of_day_pattern(), 3) = '-', -1, 1) * to_minutes(
    60 * coalesce(try_cast(regexp_extract(cell, cf_time_of_day_pattern(), 4) as integer), 0)
    + coalesce(try_cast(regexp_extract(cell, cf_time_of_day_pattern(), 5) as integer), 0)
);

-- The day, month and year as three words, without the weekday, time of day or punctuation.
create or replace temp macro cf_date_words(cell) as
trim(regexp_replace(
    regexp_replace(
        regexp_replace(lower(cell), cf_time_of_day_pattern(), ' '),
        '^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(\d)(?:st|nd|rd|th)\b|\b(sep)t\b', '\1\2', 'g'
    ),
    '[^a-z0-9]+', ' ', 'g'
));

-- Normalizes spaces, adds punctuation to ISO 8601's compact form, and replaces a zone abbreviation with its offset.
create or replace temp macro cf_normalize_time(cell) as
regexp_replace(
    regexp_replace(translate(cell, chr(160) || chr(8239) || chr(8201), '   '), ' \([^()]*\)$| [A-Z]{1,2}[DES]T$', ''),
    '^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)', '\1-\2-\3T\4:\5:\6'
) || coalesce(map {
    'EST': '-05', 'EDT': '-04', 'CST': '-06', 'CDT': '-05', 'MST': '-07', 'MDT': '-06', 'PST': '-08', 'PDT': '-07',
    'BST': '+01', 'CET': '+01', 'CEST': '+02', 'EET': '+02', 'EEST': '+03', 'JST': '+09', 'AEST': '+10', 'AEDT': '+11',
    '': ''
}[regexp_extract(cell, ' ([A-Z]{1,2}[DES]T)$', 1)], ' in an unknown zone');

create or replace temp macro cf_parse_text_time(cell, date_order) as
cf_time_of_day(cell) + case
    when cf_date_part(cell, 1) is null then try_strptime(cf_date_words(cell), [
        '%d %b %y', '%b %d %y', '%d %B %y', '%B %d %y', '%d %b %Y', '%b %d %Y', '%d %B %Y', '%B %d %Y',
        '%Y %m %d', '%Y %b %d', '%Y%m%d'
    ])
    when date_order = 'dmy' then try_strptime(cf_date_words(cell), ['%d %m %y', '%d %m %Y'])
    else try_strptime(cf_date_words(cell), ['%m %d %y', '%m %d %Y'])
end;

-- Parses a time to UTC, or NULL. parse/time_format.sql detects `number_format` and `date_order` for a file.
create or replace temp macro cf_time(cell, number_format, date_order) as
case
    when cell is null then null
    when cf_is_number(cell) then case number_format
        when 'compact' then try_strptime(case len(cell) when 8 then cell || '000000' when 12 then cell || '00' else cell end, '%Y%m%d%H%M%S')
        when 'year' then try_strptime(cell, '%Y')
        when 'spreadsheet' then if(
            len(cell) < 5, null, cf_epoch(round((replace(cell, ',', '.')::double - 25569) * 86400))
        )
        else cf_epoch(coalesce(try_cast(cell as double), replace(cell, ',', '.')::double))
    end
    when regexp_full_match(cell, '\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d+)?Z?)?') then try_cast(cell as timestamp)
    when regexp_full_match(cell, '\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)? ?[-+]\d\d(:?\d\d)?')
        then make_timestamp(epoch_us(try_cast(replace(replace(cell, ' +', '+'), ' -', '-') as timestamptz)))
    -- The list comprehension evaluates cf_normalize_time only once.
    else [cf_parse_text_time(normalized, date_order) for normalized in [cf_normalize_time(cell)]][1]
end;
