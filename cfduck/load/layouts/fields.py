"""The fields of each input type, and the column name patterns that identify them.

Names are compared after normalization: "Ordered At", orderedAt and ordered_at all become orderedat. Each field
has tiers of patterns. A match in an earlier tier outranks one in a later tier, and two matches in one tier are
ambiguous. A loose tier also requires the column's cells to satisfy a predicate.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from cfduck.load.layouts import cells


@dataclass(frozen=True)
class Tier:
    pattern: str
    """A regular expression for the full normalized name or, if it contains a space, the space-separated words."""
    cell_predicate: Callable[[cells.Cells], bool] | None = None
    """The condition on the sampled cells. Only loose tiers have one."""
    applies_to_orders: bool = True
    """False if the name has another meaning in order data, where "rate" is a price and "weight" is a mass."""

    def matches_name(self, name: str) -> bool:
        return bool(
            re.fullmatch(
                self.pattern, " ".join(split_words(name)) if " " in self.pattern else normalize_name(name)
            )
        )


Tiers = tuple[Tier, ...]


def _make_tiers(*patterns: str) -> Tiers:
    return tuple(map(Tier, patterns))


def _make_word_tier(
    required_words: str, cell_predicate: Callable[[cells.Cells], bool], excluded_words: str = "$^"
) -> Tier:
    return Tier(rf"(?!.*\b(?:{excluded_words})\b)(?:.* )?(?:{required_words})(?: .*)?", cell_predicate)


_USER_WORDS = (
    "user|customer|cust|critic|reviewer|member|client|person|"
    "account|rater|viewer|buyer|shopper|listener|reader|household"
)
FILM_WORDS = "movie|film"
PRODUCT_WORDS = "item|product|book|artist|song|track|game|business|article|stock"
_ITEM_WORDS = f"{FILM_WORDS}|{PRODUCT_WORDS}|show|anime"
_KEY_WORDS = "id|no|nr|number|key|code|uuid"
_OTHER_DATE_WORDS = (
    "birth|born|release|released|publication|published|ship|shipped|shipping|delivery|delivered|"
    "due|expiry|expires|signup|registered|registration|joined|since|deleted|returned|cancelled"
)

USER = (
    *_make_tiers(f"({_USER_WORDS}|profile)id|uid", f"({_USER_WORDS})s?", "(user|customer|critic)name"),
    _make_word_tier(
        f"(?:{_USER_WORDS})(?: unique)? (?:{_KEY_WORDS})",
        cells.accept_any_cells,
        excluded_words="order|tax|vat|group|type",
    ),
)
EMAIL = _make_word_tier(
    "e ?mail", cells.is_email_like, excluded_words="seller|vendor|staff|employee|store|shop"
)
# Identifiers of anonymous users.
VISITOR = (
    *_make_tiers("(full)?visitor(id)?s?|(anonymous|anon|cookie|domainuser|userpseudo)id"),
    _make_word_tier(f"(?:visitor|anonymous)(?: unique)? (?:{_KEY_WORDS})", cells.accept_any_cells),
    EMAIL,
)
MOVIE_ID = (
    *_make_tiers(f"({_ITEM_WORDS}|listing)id|iid|asin|sku|stockcode", "isbn", "parentasin"),
    _make_word_tier(
        f"(?:{_ITEM_WORDS}) (?:{_KEY_WORDS})|sku",
        cells.accept_any_cells,
        excluded_words="order|line|category|type",
    ),
)
MOVIE = _make_tiers("movies?|item|film|product(service)?|book|artist|song|track|game|show")
TITLE = _make_tiers("(movie|film|book|primary)?title|(movie|film|item|product)name")
NON_ENGLISH_TITLE = (
    "nom|nombre|nome|naam|namn|navn|nazwa|titel|titre|t[ií]tulo|titolo|bezeichnung|"
    "имя|название|наименование|商品名|名称"
)
LOOSE_TITLE = (
    _make_word_tier(
        f"title|(?:{_ITEM_WORDS}|prod|lineitem) name",
        cells.is_name_like,
        excluded_words="review|job|page|category|type",
    ),
    Tier(f"({_ITEM_WORDS})?(description|desc)", cells.is_name_like),
)
RATING = (
    *_make_tiers(
        "yourrating|yourated|myrating|userrating",
        "(book|movie|star)?rating|ratings",
        "stars|overall",
    ),
    Tier("score|grade|vote", applies_to_orders=False),
    Tier("rate", cells.is_rating_scale_like, applies_to_orders=False),
    Tier("score|vote", cells.is_rating_scale_like),
    Tier(
        "(is)?(like|liked|recommended)|votedup|feedback|thumbs?|opinion|sentiment",
        cells.is_binary_rating_like,
    ),
    Tier(".*", cells.is_like_or_dislike),
    _make_word_tier(
        "rating|stars",
        cells.is_rating_like,
        excluded_words="average|avg|mean|count|number|num|total|imdb|id|age|content",
    ),
)
# The time of a row's last update. It is the timestamp of a rating, but not of an order.
UPDATED_AT = Tier("(date|last)?(updated|modified)(at|on|date)?")
RATED_AT = _make_tiers(
    "ratedat|daterated|ratingdate|ratingtimestamp|unixreviewtime|watcheddate|ratedon", "timestamp|datetime|ts"
)
TIME = (
    *RATED_AT,
    Tier("date|review(time|date)|created(at|on)?|(order|purchase|invoice)date|eventtime|when"),
    _make_word_tier(
        "timestamp|tstamp|datetime|ts|(?:ordered|purchased|happened|occurred) (?:at|on)",
        cells.is_timestamp_like,
        _OTHER_DATE_WORDS + "|updated|modified",
    ),
    _make_word_tier(
        "\\w*(?:date|time)|day|dt|dat|at|on",
        cells.is_timestamp_like,
        _OTHER_DATE_WORDS
        + "|updated|modified|watch|play|playtime|runtime|duration|spent|birthdate|shipdate|duedate",
    ),
    UPDATED_AT,
)
YEAR = (
    *_make_tiers("year|releaseyear|startyear|yearofpublication", "releasedate"),
    _make_word_tier(
        "(?:release|released|publication|published) (?:year|date)|year of \\w+|released",
        cells.is_year_like,
        "birth",
    ),
)
IMDB = _make_tiers("imdbid|const|tconst|imdb")
GENRES = (Tier("genres?"), _make_word_tier("genres?", cells.accept_any_cells, "id|ids"))
CATEGORIES = _make_tiers("categories|category|listedin", "class")
KIND = (
    Tier("(event|action|behaviou?r|interaction|activity)(type|name|kind)?|kind", cells.is_categorical),
    Tier("(transaction|line|record)?type", cells.has_known_kind),
    _make_word_tier(
        "\\w+",
        cells.is_mostly_known_kinds,
        f"status|state|category|genres?|class|name|title|description|{_ITEM_WORDS}",
    ),
)
# The status of an order or a line. Canceled and failed lines are not counted.
STATUS = Tier(
    "(order|line|item|lineitem|financial|payment|transaction)?status|orderstate|"
    "(is)?(returned|refunded|cancell?ed)",
    cells.is_categorical,
)
CANCELLED_AT = Tier("(cancell?ed|voided)(at|on|date)")
QUANTITY = (
    Tier("quantity|qty|units"),
    _make_word_tier("quantity|qty|pcs|pieces|units sold", cells.is_quantity_like, "stock|returned|available"),
)
COUNT = (
    Tier(
        "plays|(play|listen|view|click|visit|purchase)?counts?|listens|views|clicks|visits", cells.is_numeric
    ),
    Tier("weight|hours(played)?|playtime(forever)?", cells.is_numeric, applies_to_orders=False),
    Tier("value|frequency|times", cells.is_count_like, applies_to_orders=False),
)
ORDER = _make_tiers(
    "(order|invoice|basket|receipt)id",
    "(order|invoice|basket|receipt)(no|nr|number|key|code)?",
    "(user)?session(id|key)?|visitid",
    "(transaction|cart)(id|no|number)|transaction",
)

PRICE = (
    Tier(
        "(unit|item|lineitem|product|sale)?price(perunit|each)?|unitcost|itemcost|rate",
        cells.is_money_like,
    ),
)
LINE_TOTAL = Tier(
    "(line|lineitem|item|row)(total|amount|subtotal|value)|totalprice|netsales|salesvalue|salesamount",
    cells.is_money_like,
)
# These may be order totals, so a unit price takes precedence.
TOTAL = Tier("(total|net|gross)?(amount|revenue)|total", cells.is_money_like)
VALUE = (LINE_TOTAL, TOTAL, Tier("value|sales", cells.is_price_like))

# Column names that occur only in order data.
ORDER_COLUMNS = re.compile(
    "(order|invoice|receipt|transaction)(id|no|nr|number|date|status|total)?|.*(quantity|qty)|pcs|"
    "(.*(unit|item|total|net|gross|sale))?(price|amount|amt|sales)|revenue|subtotal|discount|tax(es)?|shipping|currency"
)
# Numeric columns that are never ratings. They do not prevent a file from loading as implicit feedback.
NOT_RATINGS = re.compile(
    "|.*id|position|rank|index|unnamed.*|quantity|qty|.*(price|amount|total|cost|discount|revenue|tax)|weight|plays|playcount|count|views|clicks|age"
)
# Demographic columns in a survey export, which are not items.
RESPONDENT_COLUMNS = re.compile(
    "(your|howoldareyou)?(age|gender|zip(code)?|postcode|yearofbirth|birthyear|timestamp)?"
)
# If one of these is present, a column named "title" may be a review's headline.
REVIEW_TEXT = re.compile("(review)?(text|body|content)|review|comments?")
# Attributes whose values are lists, even if they are separated only by commas.
LIST_ATTRIBUTES = re.compile("tags?|keywords|labels|categories|cast|actors|directors|authors")
PRODUCT_COLUMNS = re.compile(
    f"({PRODUCT_WORDS})(id|no|code|name|title)?|.*sku|(parent)?asin|isbn|brand|(unit)?price"
)
FILM_COLUMNS = re.compile(f"({FILM_WORDS})s?(id|name|title)?|imdbid|tconst")

# Labels of the aggregate rows and columns in wide-format spreadsheets.
AGGREGATE_LABELS = ("total", "totals", "grandtotal", "sum", "average", "avg", "mean")
AGGREGATE_COLUMNS = re.compile(f"({'|'.join(AGGREGATE_LABELS)})(rating|score)?|rank|count|votes")


@dataclass(frozen=True)
class Layout:
    fields: dict[str, Tiers]
    """The tiers of each field, keyed by the field names that the option `columns` accepts."""
    required: tuple[tuple[str, ...], ...]
    """One field of each group must be found."""
    positional_fields: tuple[str, ...]
    """The field order in a file with no header."""
    option: str | None = "columns"
    """The name of the option that overrides column detection, if any."""
    role: str | None = None
    """The `role` of the exports.toml entries that apply to this layout."""

    def is_field_name(self, name: str, *fields: str) -> bool:
        """Return whether `name` matches a tier with no cell predicate in any of `fields` (default: all)."""
        tiers = (tier for field in fields or self.fields for tier in self.fields[field])
        return any(tier.cell_predicate is None and tier.matches_name(name) for tier in tiers)


RATINGS = Layout(
    {
        "user": USER,
        "visitor": VISITOR,
        "movie": MOVIE_ID[:-1]
        + MOVIE
        + MOVIE_ID[-1:]
        + TITLE
        + LOOSE_TITLE[:1]
        + _make_tiers(f"({_ITEM_WORDS})description"),
        "rating": RATING,
        "time": TIME,
        "title": (*TITLE, Tier(MOVIE[0].pattern, cells.is_name_like), *LOOSE_TITLE),
        "year": YEAR,
        "genres": GENRES,
        "kind": KIND,
        "quantity": QUANTITY,
        "count": COUNT,
        "order": ORDER,
        "event": _make_tiers("eventid", "messageid"),
        "list": _make_tiers("listid"),
        "price": PRICE,
        "value": VALUE,
        "currency": (Tier("(transaction)?currency(code)?", cells.accept_any_cells),),
    },
    required=(("user", "visitor"), ("movie",)),
    positional_fields=("user", "movie", "rating", "time"),
    role="ratings",
)
MOVIES = Layout(
    {
        "movie": (*MOVIE_ID[:1], Tier("id"), *MOVIE_ID[1:], *MOVIE, *TITLE),
        "title": (*TITLE, Tier("name"), *MOVIE, *LOOSE_TITLE, Tier(NON_ENGLISH_TITLE)),
        "genres": GENRES + CATEGORIES,
        "year": (*YEAR, _make_word_tier("year", cells.is_year_like, "birth")),
        "imdb": IMDB,
    },
    required=(("movie",),),
    positional_fields=("movie", "title", "genres"),
    option="movie_columns",
    role="movies",
)
LINKS = Layout(
    {"movie": (*MOVIE_ID, Tier("id"), *MOVIE), "imdb": IMDB},
    required=(("movie",), ("imdb",)),
    positional_fields=("movie", "imdb"),
    option=None,
)
PROFILE = Layout(
    {
        "id": MOVIE_ID,
        "movie": MOVIE,
        "original_title": _make_tiers("originaltitle"),
        "title": (*TITLE, Tier("name"), *LOOSE_TITLE[:1]),
        "year": YEAR,
        "imdb": IMDB,
        "rating": RATING,
        "time": TIME,
    },
    required=(("movie", "id", "title", "imdb", "original_title"),),
    positional_fields=("title", "rating"),
    role="profile",
)
LIST = Layout(
    {field: PROFILE.fields[field] for field in ("id", "movie", "title", "year", "imdb")},
    required=(("movie", "id", "title", "imdb"),),
    positional_fields=("movie",),
    option=None,
)
USER_LIST = Layout(
    {"user": (*USER, *VISITOR, Tier("id"))}, required=(("user",),), positional_fields=("user",), option=None
)
PAIRS = Layout(
    {"user": USER + VISITOR, "id": MOVIE_ID, "movie": MOVIE, "title": TITLE, "year": YEAR},
    required=(("user",), ("movie", "id", "title")),
    positional_fields=("user", "movie"),
)
RANKED = Layout(
    {
        "user": USER + VISITOR,
        "movie": MOVIE_ID + MOVIE,
        "rank": _make_tiers("rank|position"),
        "score": _make_tiers("score"),
    },
    required=(("user",), ("movie",)),
    positional_fields=("user", "movie", "rank"),
    option=None,
)


# MovieLens 100K's u.item ends with a 0/1 flag for each of these genres, in the order of u.genre.
GENRE_FLAGS = (
    "unknown|Action|Adventure|Animation|Children's|Comedy|Crime|Documentary|Drama|Fantasy|Film-Noir|Horror|"
    "Musical|Mystery|Romance|Sci-Fi|Thriller|War|Western"
)


@lru_cache(maxsize=4096)
def split_words(name: str) -> list[str]:
    """Split `name` into lowercase words, dropping a remark as in "Rating (1-5)" or a type as in "age:token"."""
    stripped_name = re.sub(r"\(.*\)|:(token|float)(_seq)?$", "", name)
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", stripped_name).lower())


def normalize_name(name: str) -> str:
    return "".join(split_words(name))
