-- One row per movie and feature: a genre, an attribute's value, or a word of its title or of a
-- long attribute such as a description. An id that serves as a title has no words.
--
-- weight is the inverse document frequency ln(movies / holders), L2-normalized per movie. The cosine of two movies is then Σ
-- weight × weight over their shared features. It is a multiple of 2^−16, so that such sums are exact. Links, images, stock
-- and values that only one movie has, such as an address, are excluded.
create or replace view cf_internal.features as
with descriptive_attributes as (
    select movie_id, name, regexp_replace(value, '(https?://|www\.)\S+|<[^>]*>', '', 'g') as value
    from cf_internal.all_attributes
    where not regexp_matches(
        name, '(^|_)(link|permalink|url|images?|img|photos?|pictures?|thumbnails?|stock|inventory|availability|unlisted)(_|$)'
    )
        and not regexp_matches(value, '(?i)^(https?:)?//\S*$|\.(jpe?g|png|gif|webp|avif|svg)(\?\S*)?$')
),

texts as (
    select movie_id, title as text from cf_internal.all_movies where title <> movie_id or ' ' in title
    union all
    select movie_id, value from descriptive_attributes where value like '% % % % %'
),

movie_features as (
    select movie_id, unnest(regexp_extract_all(lower(strip_accents(text)), '\pL[\pL\pN]+')) as feature from texts
    union
    select movie_id, 'genre=' || lower(unnest(genres)) from cf_internal.all_movies
    union
    select movie_id, name || '=' || lower(value) from descriptive_attributes where value not like '% % % % %'
),

frequencies as (
    select movie_id, feature, count(*) over (partition by feature) as holders
    from movie_features
    qualify count(*) over (partition by feature) > 1 or '=' not in feature
),

weighted_features as (
    select *, round(1024 * ln((select count(distinct movie_id) + 1 from movie_features) / holders)) as idf from frequencies
)

select
    movie_id,
    feature,
    holders,
    round(65536 * idf / sqrt(greatest(sum(idf * idf) over (partition by movie_id), 1))) / 65536 as weight
from weighted_features;
