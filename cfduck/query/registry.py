"""Every query type, with the order of its steps. sql/api/steps has the steps' SQL.

After a change here, to an option or to a step's parameters, regenerate sql/api: python -m cfduck.query.macros
"""

from dataclasses import replace

from cfduck import options
from cfduck.query.inputs import render_interactions, render_source_items, render_target
from cfduck.query.plan import Plan, QueryType, Step
from cfduck.storage.snapshot import Dependency


def _has_live_priors(plan: Plan) -> bool:
    return plan.method != "learned"


def _has_neighbors(plan: Plan) -> bool:
    return plan.method not in ("learned", "popular", "trending", "again")


def _compares_ratings(plan: Plan) -> bool:
    return plan.method in ("user", "textbook", "item")


def _includes_seen(plan: Plan) -> object:
    return plan.arguments.get("include_seen") or plan.query_type.defaults.get("include_seen")


def _needs_predictions(plan: Plan) -> object:
    is_read = plan.needs_column("predicted_rating") or plan.arguments.get("order_by")
    return plan.method == "learned" and is_read and plan.may_hold("options", "any_value(low) is not null")


def _needs_reranking(plan: Plan) -> bool:
    return any(plan.arguments.get(name) is not None for name in RERANKED.parameters)


def _has_pins(plan: Plan) -> bool:
    return plan.arguments.get("use_rules") is not False and plan.may_hold("catalog", "count(pin) > 0")


# Input steps. Their names start with cf_, so that they hide no table that a caller's argument reads.
USER = Step("cf_interactions", "user_interactions", "materialized", render_input=render_interactions)
ANONYMOUS_USER = replace(USER, macro="anonymous_interactions")
TARGET = Step("cf_target", "target_movie", "materialized", render_input=render_target)

# Steps that are the same for every request.
RATING_SCALE = Step(
    "rating_scale", "live_scale", "materialized", _has_live_priors, dependency=Dependency.EVENTS
)
OPTIONS = Step("options", "options", "materialized", dependency=Dependency.SETTINGS)
CUTOFFS = Step("cutoffs", "cutoffs", "materialized", _has_neighbors, dependency=Dependency.EVENTS)
CATALOG = Step(
    "catalog",
    "catalog",
    "materialized",
    dependency=Dependency.CATALOG,
    indirect_options=("novelty", "trend", "min_support"),
)
CATALOG_STEPS = (
    RATING_SCALE,
    OPTIONS,
    CUTOFFS,
    Step("neighbor_pool", None, "materialized", _compares_ratings, dependency=Dependency.EVENTS),
    Step("item_priors"),
    CATALOG,
    Step(
        "catalog",
        "allowed_catalog",
        "materialized",
        lambda plan: plan.allowed_ids is not None,
        is_cache_only=True,
    ),
)

# Steps that depend on the request.
HISTORY = Step("history", "history", "materialized")
SCORING_STEPS = (
    HISTORY,
    Step("score_sources"),
    Step("source_item_weights", materialization="materialized"),
    Step("repeats", "repeats", "materialized", _includes_seen),
    Step("terms", materialization="not materialized"),
    Step("terms", "with_repeats", "not materialized", _includes_seen),
)
RERANKED = Step("reranked", "reranked", is_needed=_needs_reranking)
FINAL_STEPS = (
    RERANKED,
    Step("pinned", "with_pins", is_needed=_has_pins),
    Step("result", "result_rows"),
)
ATTRIBUTES = Step("attribute_maps", "attribute_maps", dependency=Dependency.PRODUCTS)
LIST_STEPS = (*CATALOG_STEPS, ATTRIBUTES)
RECOMMEND_STEPS = (
    *LIST_STEPS,
    *SCORING_STEPS,
    Step("item_totals", "item_totals"),
    Step("top_items", "top_items"),
    Step("ranked", "ranked"),
    Step("predicted", "with_predictions", is_needed=_needs_predictions),
    *FINAL_STEPS,
)
SIMILAR_STEPS = (
    Step("source_items", "source_items", "materialized"),
    Step("similar_items", materialization="materialized"),
    Step("candidates", "with_fallback_items"),
    Step("ranked", "ranked_similar_items"),
    *FINAL_STEPS,
)
WHY_STEPS = (TARGET, *CATALOG_STEPS, *SCORING_STEPS, Step("result", "explanation"))

ONE_LIST = "select * exclude (list_key) from result order by rank"

RECOMMEND = QueryType(
    "recommend",
    "The top n unseen movies for a known user, given as a number or as text.",
    parameters=("who",),
    named_parameters=("clicked", "events"),
    options=options.ListOptions,
    method_resolver="method",
    question="recommend",
    steps=(USER, *RECOMMEND_STEPS),
    output=ONE_LIST,
)
RECOMMEND_FOR = replace(
    RECOMMEND,
    name="recommend_for",
    description="The top n for an anonymous user, from a map of movies to ratings, or a list of ids with the latest "
    "last. A NULL rating means seen. Nothing is stored.",
    parameters=("opinions",),
    named_parameters=(),
    steps=(ANONYMOUS_USER, *RECOMMEND_STEPS),
)
RECOMMEND_ALL = replace(
    RECOMMEND,
    name="recommend_all",
    description="The top n for every user, or only for a list of users, or for the ids from first_user to last_user "
    "in text order. clicked maps users, who may be unknown, to their clicks.",
    parameters=(),
    leading_parameters=("first_user", "last_user"),
    named_parameters=("users", "clicked", "events"),
    steps=(Step("cf_interactions", "bulk_user_interactions", "materialized"), *RECOMMEND_STEPS),
    output="select user_id, result.* exclude (list_key)\n"
    "from result inner join cf_internal.list_users('cf_interactions') using (list_key)\n"
    "order by user_id, rank",
    is_bulk=True,
)
RECOMMEND_GROUP = replace(
    RECOMMEND,
    name="recommend_group",
    description="One list for a list of users, and a map from names to anonymous users' ratings: seen by none and "
    "disliked by none. predicted_rating is the lowest of predicted_ratings.",
    parameters=("users",),
    leading_parameters=("profiles",),
    named_parameters=(),
    options=options.GroupOptions,
    steps=(
        Step("cf_interactions", "group_interactions", "materialized"),
        *LIST_STEPS,
        *SCORING_STEPS,
        Step("ranked", "group_rows"),
        *FINAL_STEPS,
    ),
)
SIMILAR_MOVIES = QueryType(
    "similar_movies",
    "The movies most like one movie, by learned weights, by a measure over ratings (item) or by genre. similarity "
    "is raw; score orders the list. With who, what that user has is left out.",
    parameters=("movie",),
    named_parameters=("who",),
    options=options.SimilarOptions,
    method_resolver="similar_method",
    question="similar",
    steps=(
        Step("cf_requests", "similar_request", "materialized", render_input=render_source_items),
        *LIST_STEPS,
        *SIMILAR_STEPS,
    ),
    output=ONE_LIST,
)
SIMILAR_ALL = replace(
    SIMILAR_MOVIES,
    name="similar_all",
    description="What similar_movies gives for each movie, as source_id; or only for the ids from first_movie to "
    "last_movie in text order.",
    parameters=(),
    leading_parameters=("first_movie", "last_movie"),
    named_parameters=(),
    options=options.SimilarAllOptions,
    steps=(*LIST_STEPS, Step("cf_requests", "bulk_movie_requests", "materialized"), *SIMILAR_STEPS),
    output="select source_ids[1] as source_id, result.* exclude (list_key)\n"
    "from result inner join cf_requests using (list_key)\n"
    "order by source_id, rank",
    is_bulk=True,
)
BASKET = QueryType(
    "basket",
    "What goes in one order with a movie or a list of them, with support, confidence and lift. Where there are no "
    "orders, a user's liked movies are one. With lenient, an empty result is replaced by recommend_for's.",
    parameters=("movies",),
    named_parameters=("who",),
    options=options.BasketOptions,
    question="basket",
    steps=(
        Step("cf_requests", "basket_request", render_input=render_source_items),
        *LIST_STEPS,
        Step("ranked", "basket_rows"),
        *FINAL_STEPS,
    ),
    output=ONE_LIST,
    fallback=replace(
        RECOMMEND,
        options=options.FallbackOptions,
        steps=(Step("cf_interactions", "fallback_rows", "materialized"), *RECOMMEND_STEPS),
    ),
)
WHY = QueryType(
    "why",
    "Every term in a user's score for a movie. contribution sums to score.",
    parameters=("who", "movie"),
    named_parameters=("clicked", "events"),
    options=options.WhyOptions,
    method_resolver="method",
    defaults={"include_seen": True},
    steps=(USER, *WHY_STEPS),
    output="from result order by contribution desc, source_id",
)
WHY_FOR = replace(
    WHY,
    name="why_for",
    description="The same as why, for an anonymous user given as recommend_for takes one.",
    parameters=("opinions", "movie"),
    named_parameters=(),
    steps=(ANONYMOUS_USER, *WHY_STEPS),
)
AUDIENCE = QueryType(
    "audience",
    "The users most likely to want a movie, without those who have it. Here allow and deny name users.",
    parameters=("movie",),
    options=options.AudienceOptions,
    method_resolver="audience_method",
    # When users are compared with each other, the full history is a better signal than its latest items.
    defaults={"recency": 0},
    input_options=("allow", "deny"),
    reads_all_events=True,
    steps=(
        Step("cf_interactions", "audience_users"),
        TARGET,
        *CATALOG_STEPS,
        HISTORY,
        Step("score_sources", materialization="materialized"),
        Step("terms", "terms_for_movie", "materialized"),
        Step("ranked", "audience_rows", "materialized"),
        Step("result", "with_predictions"),
    ),
    output="select * exclude (list_key, movie_id, item, estimate, evidence) from result order by rank",
)
SIMILAR_USERS = QueryType(
    "similar_users",
    "A user's nearest neighbors. similarity is the raw measure; weight is shrunk by overlap, and orders the list.",
    parameters=("who",),
    options=options.NeighborOptions,
    method_resolver="neighbor_method",
    steps=(USER, *CATALOG_STEPS, HISTORY, Step("result", "neighbor_list")),
    output="from result order by rank",
)
PREDICT = QueryType(
    "predict",
    "The rating that a user would give a movie: the baseline from their biases, corrected by the support similar "
    "movies that the user has rated.",
    parameters=("who", "movie"),
    options=options.NoOptions,
    steps=(USER, TARGET, Step("result", "prediction")),
    output="from result",
)
FIND_MOVIES = QueryType(
    "find_movies",
    "Movies whose titles fit the text, or whose id it is, best first. Case, accents, articles and small typos do "
    "not matter.",
    parameters=("text",),
    options=options.Length,
    reads_all_events=True,
    steps=(
        Step("search_keys", "search_keys", dependency=Dependency.TITLES),
        Step("search_catalog", "search_catalog", dependency=Dependency.EVENTS),
        Step("result", "search_matches"),
    ),
    output="select * exclude (rank) from result order by rank",
)

QUERY_TYPES = {
    query_type.name: query_type
    for query_type in (
        *(RECOMMEND, RECOMMEND_FOR, RECOMMEND_ALL, RECOMMEND_GROUP, SIMILAR_MOVIES, SIMILAR_ALL, BASKET),
        *(WHY, WHY_FOR, AUDIENCE, SIMILAR_USERS, PREDICT, FIND_MOVIES),
    )
}
PLACEMENT_QUERY_TYPES = {"recommend": RECOMMEND, "similar": SIMILAR_MOVIES, "basket": BASKET}
"""The query type for each value of a placement's `question`."""
