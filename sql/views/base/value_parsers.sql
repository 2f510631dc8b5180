-- Parsers for the text of attributes.

-- The number in an attribute's value, such as 4.50, "£1,299.00" or "4,50 €". NULL for any other text.
-- A date is the number 20270101, and its time of day in UTC follows the point, as in 20270101.0930.
create or replace macro cf_internal.parse_amount(value) as
case
    when regexp_full_match(value, '-?\d*\.?\d+([eE][-+]?\d+)?') then try_cast(value as double)
    when regexp_full_match(value, '([$€£¥₹]|[A-Z]{3} )? ?-?\d[\d., ]*([$€£¥₹%]|[A-Z]{3})?') then try_cast(
        -- The last point or comma is the decimal mark, unless it is a comma with three digits after it.
        replace(regexp_replace(regexp_replace(value, '\.(\d+\D*)$|,(\d\d?\D*)$', '_\1\2'), '[^-\d_]', '', 'g'), '_', '.') as double
    )
    when value like '____-__-__%' then try_cast(strftime(try_cast(
        regexp_replace(regexp_replace(value, '([ T]\d\d:\d\d)($|[-+Z])', '\1:00\2'), ' ([-+])', '\1') as timestamp
    ), '%Y%m%d.%H%M%S') as double)
end;

-- Parses a boolean cell, including spreadsheets' localized forms. NULL for any other text.
create or replace macro cf_internal.parse_boolean(value) as
case
    when lower(value) in ('1', 'true', 'yes', 'y', 'wahr', 'vrai', 'verdadero', 'vero', 'waar', 'истина') then true
    when lower(value) in ('0', 'false', 'no', 'n', 'falsch', 'faux', 'falso', 'onwaar', 'ложь') then false
end;
