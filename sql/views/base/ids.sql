-- The normalization of ids, and the resolution of input ids to stored ids.

-- Trims whitespace, normalizes to Unicode NFC, and turns the float 17850.0 into 17850.
create or replace macro cf_internal.clean_id(id) as
regexp_replace(nfc_normalize(trim(trim(id, chr(9) || chr(10) || chr(13)))), '^(-?\d+)\.0+$', '\1');

create or replace macro cf_internal.lower_if_email(id) as
case when id like '_%@_%._%' then lower(id) else id end;

-- One row per id in the list `input_ids` (as `cell`), with the stored user id. In order of precedence, that is a user stored
-- under the same id, the user that a visitor with this id logged in as, or the id normalized as a load would store it.
create or replace macro cf_internal.resolve_users(input_ids) as table
with inputs as (
    select cf_cell as cell, cf_internal.clean_id(cf_cell) as cleaned
    from (select unnest(cf_cells) as cf_cell from (select input_ids as cf_cells))
),

spellings as (
    select cell, unnest([cell, cleaned]) as user_id, unnest([1, 2]) as precedence from inputs
),

matches as (
    select cell, spellings.user_id, precedence
    from cf_internal.all_ratings as rated inner join spellings on rated.user_id = spellings.user_id
    union all
    select cell, min(login.user_id), 3
    from cf_internal.visitors as login
    inner join inputs on login.digest = md5(regexp_replace(cleaned, '^visitor:', ''))
    where not regexp_full_match(cleaned, '\d{1,12}')
    group by cell
    having min(login.user_id) = max(login.user_id)
    union all
    select cell, cf_internal.lower_if_email(cleaned), 4 from inputs
)

select cell, min_by(matches.user_id, precedence) as user_id from matches group by cell;

-- One row per SKU that differs from its product's id, such as that of one size, with the product.
create or replace view cf_internal.id_aliases as
from cf_internal.product_ids
union all
select sku, movie_id from cf_internal.joined_skus;

-- One row per id that identifies a movie: its movie_id or an alias.
create or replace view cf_internal.known_ids as
select other_id as id, movie_id from cf_internal.id_aliases
union all
select movie_id, movie_id from main.movies anti join cf_internal.id_aliases on movies.movie_id = other_id;

-- The salted hash that identifies a forgotten user. The float 17850.0 is the same user as 17850.
create or replace macro cf_internal.user_digest(salt, user_id) as
sha256(salt || regexp_replace(user_id, '^(-?\d+)\.0+$', '\1'));

-- The forgotten users among those in `users_table`, which has user_id. Email addresses match case-insensitively.
create or replace macro cf_internal.forgotten_users_in(users_table) as table
select distinct user_id
from (
    select user_id, unnest([user_id, cf_internal.lower_if_email(user_id)]) as spelling
    from (select distinct user_id from query_table(users_table))
)
cross join (select distinct salt from cf_internal.forgotten)
where cf_internal.user_digest(salt, spelling) in (select digest from cf_internal.forgotten);
