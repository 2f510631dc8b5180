-- The content similarity, from 0 to 1, of the distinct `pairs` (id, other_id); pairs with no evidence have no row. It
-- combines the cosine of their features with the learned weights between them, so that it works with descriptions alone or
-- ratings alone: 1 − (1 − cosine) × (1 − 2 × the sum of the weights in both directions).
create or replace macro cf_internal.content_similarity(pairs) as table
with features as materialized (
    from cf_internal.features where holders > 1
),

-- Unnesting lists fixes the join order, so that only these pairs are computed.
subject_features as (
    select pair.id, pair.other_id, unnest(subject.features) as feature, unnest(subject.weights) as weight
    from query_table(pairs) as pair
    inner join (
        select movie_id, list(feature) as features, list(weight) as weights from features group by movie_id
    ) as subject on pair.id = subject.movie_id
),

evidence as (
    select subject.id, subject.other_id, subject.weight * other.weight as product, 0::double as weight
    from subject_features as subject
    inner join features as other on subject.other_id = other.movie_id and subject.feature = other.feature
    union all
    select pair.id, pair.other_id, 0, weights.weight
    from query_table(pairs) as pair
    inner join cf_internal.bidirectional_weights as weights on pair.id = weights.id and pair.other_id = weights.other_id
)

select id, other_id, 1 - (1 - least(sum(product), 1)) * (1 - least(2 * sum(weight), 1)) as content_similarity
from evidence
group by id, other_id;
