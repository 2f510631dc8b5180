-- Title parsing. MovieLens writes "Postman, The (Postino, Il) (1994)": the article last, alternative titles in parentheses,
-- then the year or a range of years.
create or replace macro cf_internal.year_pattern() as
'\s*\(((?:18|19|20)\d\d)(?:[-–]\d{0,4}\s?)?\)\s*$';

create or replace macro cf_internal.title_year(raw_text) as
try_cast(regexp_extract(raw_text, cf_internal.year_pattern(), 1) as integer);

-- Without the year, and with each article first: "The Postman (Il Postino)".
create or replace macro cf_internal.display_title(raw_text) as
regexp_replace(
    regexp_replace(
        regexp_replace(
            regexp_replace(replace(raw_text, chr(160), ' '), '(\S)' || cf_internal.year_pattern(), '\1'),
            '(^|\((?:a\.k\.a\. )?)([^()]+), (L'')($|\)| \()', '\1\3\2\4', 'g'
        ),
        '^([^()]+?), (The|A|An|Le|La|Les|Il|El|Los|Las|Der|Das|Un|Une|Una)($| \(|: )', '\2 \1\3'
    ),
    '\((a\.k\.a\. )?([^()]+), (The|A|An|Le|La|Les|Il|I|El|Los|Las|Der|Die|Das|Den|Det|De|Het|O|Un|Une|Una)\)',
    '(\1\3 \2)', 'g'
);

-- Without the alternative titles either: "The Postman".
create or replace macro cf_internal.main_title(display_name) as
case when ends_with(display_name, ')') then regexp_replace(display_name, '(.)(?: \([^()]*\))+$', '\1') else display_name end;

-- After the first word, II and Two are both 2, and so on.
create or replace macro cf_internal.numerals_to_digits(lowered) as
list_aggregate([
    coalesce(' ' || ((list_position([
        ' one', ' two', ' three', ' four', ' five', ' six', ' seven', ' eight', ' nine', ' ten',
        '', ' ii', ' iii', ' iv', '', ' vi', ' vii', ' viii', ' ix'
    ], token) - 1) % 10 + 1), token)
    for token in regexp_extract_all(lowered, ' ?[a-z0-9]+|[^a-z0-9 ]+| ')
], 'string_agg', '');

-- Whitespace, punctuation and symbols. Unicode character classes would take milliseconds to compile in every query.
create or replace macro cf_internal.punctuation_pattern() as
'[\x00-\x2f\x3a-\x40\x5b-\x60\x7b-\xbf×÷\x{2000}-\x{206f}\x{20a0}-\x{2bff}\x{3000}-\x{3004}\x{3008}-\x{3020}\x{30fb}\x{ff01}-\x{ff0f}\x{ff1a}-\x{ff20}]';

-- A title's search key: without case, accents, punctuation, spaces or article, and with numerals as digits. A title that is
-- all punctuation keeps it.
create or replace macro cf_internal.title_key(display_name) as
regexp_replace(
    cf_internal.numerals_to_digits(replace(lower(strip_accents(display_name)), '&', 'and')),
    concat(
        '^(?:the|an?|l[ae]|l[eoa]s|il|el|der|die|das) |^l[''’]|, (?:the|an?|die)$|',
        '^(', cf_internal.punctuation_pattern(), '+)$|', cf_internal.punctuation_pattern()
    ),
    '\1',
    'g'
);

-- A movie's label in messages and reasons: "The Postman (1994)". A title with no year is unchanged.
create or replace macro cf_internal.label(display_name, release_year) as
coalesce(cf_internal.main_title(display_name) || ' (' || release_year || ')', display_name);

-- 114709, 0114709, tt0114709 and an IMDb URL all give tt0114709.
create or replace macro cf_internal.imdb_id(raw_text) as
printf('tt%07d', try_cast(regexp_extract(raw_text, '(?:^|tt)(\d{1,10})(?:\.0)?(?:$|/)', 1) as bigint));
