-- The event kinds that need no --weights, by normalized name, in singular and plural.
create or replace table cf_internal.default_event_kinds as
select unnest(string_split(names || ' ' || replace(names, ' ', 's ') || 's', ' ')) as name, meaning, weight
from (values
    ('purchase purchased buy bought order ordered transaction sale checkout', 'purchase', 5),
    ('ordercompleted completedorder orderplaced ecommercepurchase transactionitem payment', 'purchase', 5),
    ('return returned refund refunded cancel cancelled canceled cancellation orderrefunded ordercancelled', 'return', 0),
    ('cart addtocart addcart addtobasket basket addedtocart productadded wishlistproductaddedtocart', 'interest', 3),
    ('begincheckout checkoutstarted startedcheckout', 'interest', 3),
    ('wishlist addtowishlist productaddedtowishlist save saved bookmark bookmarked download downloaded', 'interest', 3),
    ('share shared productshared comment commented commentcreated reply review reviewed productreviewed', 'interest', 3),
    ('follow followed subscribe subscribed repost retweet', 'interest', 3),
    ('like liked favorite favourite fav thumbsup upvote', 'like', 3),
    ('view viewed viewitem productview productviewed viewedproduct pageview pv detail detailview visit open', 'interest', 1),
    ('click clicked productclick productclicked selectitem listclick selectpromotion promoclick', 'interest', 1),
    ('play played listen watch watched read use count', 'interest', 1),
    ('impression shown listview viewitemlist productlistviewed viewpromotion promoview', 'impression', 0),
    ('removefromcart remove productremoved productremovedfromwishlist removefromwishlist unfollow skip', 'interest', 0),
    -- These checkout steps have zero weight, since the preceding add-to-cart event is counted.
    ('viewcart cartviewed cartshared checkoutstep addpaymentinfo addshippinginfo orderupdated', 'interest', 0),
    ('productlistfiltered trnserror', 'interest', 0),
    ('dislike disliked thumbsdown downvote notinterested', 'dislike', -5)
) as kinds (names, meaning, weight);

create or replace macro cf_internal.normalize_kind(kind) as
regexp_replace(lower(kind), '[^\pL\pN]+', '', 'g');
