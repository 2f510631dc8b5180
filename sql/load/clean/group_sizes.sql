-- Without a catalog, groups items whose titles differ only in a size or a color, such as "Boot - 38" and "Boot - 39 / Black",
-- into one product, whose id is their base title. Returns the number of grouped items and the number of products.
create or replace temp macro cf_is_size_or_color(options) as
list_bool_or([
    regexp_full_match(
        lower(trim(option)),
        '(size:? ?)?(\d?x*[sml]|x+-?(small|large)|(extra.)?(small|large)|medium|one.?size|os|[sml]-x*[sml]'
        || '|(us|uk|eu|[wl])? ?\d{1,3}([.,]5| ?(x|-|l) ?\d{1,3})? ?(us|uk|eu|cm|mm|in|"|ml|cl|l|g|kg|oz|lbs?|[a-ik-z])?)'
        || '|(\pL+ )?(black|white|gr[ae]y|red|blue|green|yellow|orange|purple|pink|brown|beige|navy|tan|cream|ivory|gold|silver|olive'
        || '|khaki|charcoal|burgundy|teal|natural|indigo|camel|sand|rust|mint|coral|maroon|taupe|nude|multi)'
    )
    for option in regexp_split_to_array(options, '/|, | - ')
]);

create or replace temp table cf_size_variants as
with titles as (
    select movie_id, title from cf_cleaned where problem is null and id is null and title is not null
    union
    select movie_id, title from cf_stored_movies anti join cf_stored_joined_skus using (movie_id)
),

split_titles as (
    select *, unnest(regexp_extract(title, '^(.+) - (.+)$', ['base_title', 'options'])) from titles
),

variants as (
    select movie_id, min(title) as title, min(base_title) as base_title, count(*) as title_count
    from split_titles
    where cf_is_size_or_color(options)
    group by movie_id
    having min(base_title) = max(base_title)
)

select
    *, count(*) over (partition by base_title) > 1 or base_title in (select movie_id from cf_stored_joined_skus) as is_joined
from variants;

-- An item with one id for all of its sizes keeps that id, and only its title becomes the base title.
update cf_cleaned
set title = base_title, id = if(is_joined, cf_cleaned.movie_id, null), movie_id = if(is_joined, base_title, cf_cleaned.movie_id)
from cf_size_variants
where cf_cleaned.movie_id = cf_size_variants.movie_id and cf_cleaned.id is null and (is_joined or title_count > 1);

insert into cf_joined_skus select movie_id, title, base_title from cf_size_variants where is_joined;

insert into cf_moved_movies
select sku, movie_id from cf_joined_skus where sku in (select movie_id from cf_stored_movies);

select count(*), count(distinct movie_id) from cf_joined_skus;
