-- Macros that parse one cell. They are temporary, so they last as long as the connection.

-- Trims the text and normalizes it to NFC. Empty text becomes NULL.
create or replace temp macro cf_clean(cell) as
case when trim(cell) <> '' then nfc_normalize(trim(cell)) end;

-- Converts 17850.0 to 17850.
create or replace temp macro cf_strip_zero_decimals(cell) as
if(ends_with(cell, '0') and '.' in cell, regexp_replace(cell, '^(-?\d+)\.0+$', '\1'), cell);

-- Removes the apostrophe that stops a spreadsheet from evaluating text as a formula.
create or replace temp macro cf_unescape_formula(cell) as
if(starts_with(cell, ''''), regexp_replace(cell, '^''(''*[-=+@\t\r])', '\1'), cell);

-- Whether the cell is a spreadsheet's formula error, or the marker of workbooks.py for a formula with no saved value.
create or replace temp macro cf_is_error(cell) as
starts_with(cell, '#') and cell in ('#N/A', '#REF!', '#VALUE!', '#DIV/0!', '#NAME?', '#NUM!', '#NULL!', '#UNSAVED!');

create or replace temp macro cf_cell_error(cell) as
if(
    cell = '#UNSAVED!',
    'a formula has no saved value; open the workbook in a spreadsheet and save it',
    cell || ' is a spreadsheet''s error, and no id'
);

-- Whether the cell is a common spelling of a missing rating, time or year.
create or replace temp macro cf_is_blank(cell) as
cell is null or lower(cell) in ('na', 'n/a', '#n/a', '<na>', 'nan', 'nat', 'null', 'none', '\n', '-', '--', '–', '(not set)');

create or replace temp macro cf_nullif_blank(cell) as
if(cf_is_blank(cell), null, cell);

create or replace temp macro cf_is_guest(user_id) as
regexp_full_match(
    lower(user_id), '(guest|anonymous|anon|unknown|walk.?in|unregistered|not.logged.in|\(not set\))(.?(user|customer))?'
);

-- Whether a user id means "not logged in". A visitor is never linked to such an id.
create or replace temp macro cf_is_placeholder(user_id) as
cf_is_blank(user_id) or user_id in ('0', '-1') or cf_is_guest(user_id);

-- The year in "1995", "1995.0" or "01-Jan-1995".
create or replace temp macro cf_year(cell) as
try_cast(regexp_extract(cell, '\b(18|19|20)\d\d\b') as integer);

-- Splits "A|B", a JSON or Python list such as ["A", "B"], or a list of objects with names.
-- With `split_on_commas`, it also splits "A, B" and "A; B".
create or replace temp macro cf_values(cell, split_on_commas) as [
    trim(value) for value in case
        when regexp_matches(cell, '^\[\s*\{|^\{.*["'']name["'']') then [
            trim(name, '"''') for name in regexp_extract_all(cell, '["'']name["'']\s*:\s*("[^"]*"|''[^'']*'')', 1)
        ]
        when starts_with(cell, '[') and json_valid(cell) then json_extract_string(cell, '$[*]')
        when regexp_full_match(cell, '\[\s*["''].*["'']\s*\]') or (split_on_commas and regexp_full_match(cell, '\[[^][]*\]'))
            then regexp_split_to_array(trim(cell, '[]"'' '), '["'' ]*,["'' ]*')
        when split_on_commas and '|' not in cell then regexp_split_to_array(cell, '[,;]')
        else string_split(coalesce(cell, ''), '|')
    end
    if trim(value) <> '' and not cf_is_blank(trim(value)) and not cf_is_error(value)
];

create or replace temp macro cf_genres(cell, split_on_commas := true) as
[name for name in cf_values(cell, split_on_commas) if name not in ('(no genres listed)', 'unknown')];

create or replace temp macro cf_is_number(cell) as
regexp_full_match(cell, '-?\d+([.,]\d+)?([eE]\+?\d+)?');

-- Converts 1,200.50 to 1200.50, and 1.200,50 to 1200,50.
create or replace temp macro cf_strip_digit_grouping(cell) as
case
    when regexp_full_match(cell, '-?\d{1,3}((,\d{3})+\.\d+|(,\d{3}){2,})') then replace(cell, ',', '')
    when regexp_full_match(cell, '-?\d{1,3}((\.\d{3})+,\d+|(\.\d{3}){2,})') then replace(cell, '.', '')
    else cell
end;

-- Whether the attribute `name` can affect a product's price or stock.
create or replace temp macro cf_is_offer_attribute(name) as
regexp_matches(name, 'stock|inventory|availab|backorder|price|sale|discount');
