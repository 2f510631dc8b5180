"""The request schemas. Their options are those of cfduck.options, with the bounds of their declared types."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, create_model, model_validator

from cfduck import options
from cfduck.serve import limits

Text = Annotated[
    str, Field(coerce_numbers_to_str=True, max_length=limits.MAX_TEXT_LENGTH, pattern=r"^[^\x00\x1f]*$")
]
Name = Annotated[Text, Field(min_length=1)]
User = Text
Id = Name
Number = Annotated[float, Field(allow_inf_nan=False)]
Bound = Number | Annotated[Text, Field(pattern=r"^\d{4}-\d\d-\d\d[-+:.\dTZ ]*$")]
Ids = Annotated[list[Id], Field(max_length=limits.MAX_IDS)]
Clicks = Annotated[list[Id], Field(max_length=limits.MAX_CLICKS)]
Texts = Annotated[list[Text], Field(max_length=100)]

BOUNDED_TYPES: dict[Any, Any] = {
    str: Text,
    int: Annotated[int, Field(ge=-(10**9), le=10**9)],
    float: Number,
    options.RowCount: Annotated[int, Field(ge=1, le=limits.MAX_ROWS)],
    options.Timestamp: Text,
    options.Method: options.Method | Annotated[Text, Field(pattern=r"^my_\w+$")],
    options.Names: Ids,
    options.Genres: Texts,
    options.Attributes: Annotated[dict[Text, Texts | Text], Field(max_length=20)],
    options.Bounds: Annotated[dict[Text, Bound], Field(max_length=20)],
    options.Caps: Annotated[dict[Text, Annotated[int, Field(ge=1, le=10**6)]], Field(max_length=20)],
}
"""The field's type for each declared type. A boolean or a Literal needs no bounds."""
ALIASES = dict.fromkeys(("item", "item_id", "movie_id"), "movie")


class RequestSchema(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    def to_parameters(self) -> dict[str, Any]:
        """The fields that are not None. An empty `genre` is omitted too."""
        fields = self.model_dump(exclude_none=True)
        return {name: value for name, value in fields.items() if (name, value) != ("genre", [])}


class QuerySchema(RequestSchema):
    """A request schema whose field `movie` may also be named by any of ALIASES."""

    @model_validator(mode="before")
    @classmethod
    def _resolve_aliases(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {ALIASES.get(name, name): value for name, value in values.items()}


def create_options_schema(name: str, group: type, **fields: Any) -> type[QuerySchema]:
    """A request schema with `fields` and the options of `group`.

    Over HTTP a name is always an id, and an unknown id is never an error, so `by_id` and `lenient` have no field.
    """
    for option_name, (value_type, option) in options.get_declarations(group).items():
        if option.has_http_field:
            field_type = BOUNDED_TYPES.get(value_type, value_type)
            fields[option_name] = (field_type | None, Field(None, description=option.help))
    return create_model(name, __base__=QuerySchema, **fields)


USER_FIELD = (User | None, Field(None, description="The user's id."))
VISITOR_FIELD = (
    Name | None,
    Field(None, description="An anonymous user's id. Sending it with a user links the two, as a login."),
)
CLICKED_FIELD = (
    Clicks | None,
    Field(None, description="An id from this visit, with the latest last. May be repeated."),
)
MOVIE_FIELD = (Id, Field(description="The item's id."))

Recommend = create_options_schema(
    "Recommend", options.ListOptions, user=USER_FIELD, visitor=VISITOR_FIELD, clicked=CLICKED_FIELD
)
Similar = create_options_schema(
    "Similar", options.SimilarOptions, movie=MOVIE_FIELD, user=USER_FIELD, visitor=VISITOR_FIELD
)
Basket = create_options_schema(
    "Basket",
    options.BasketOptions,
    movie=(Clicks, Field(min_length=1, description="An item's id. May be repeated.")),
    user=USER_FIELD,
    visitor=VISITOR_FIELD,
)
Why = create_options_schema(
    "Why", options.WhyOptions, movie=MOVIE_FIELD, user=USER_FIELD, clicked=CLICKED_FIELD
)
Audience = create_options_schema("Audience", options.AudienceOptions, movie=MOVIE_FIELD)
Search = create_options_schema("Search", options.Length, text=(Text, Field(description="Part of a title.")))


ITEM_FIELD = Field(
    validation_alias=AliasChoices("movie_id", "item_id"), description="The item. It may be called item_id."
)


class Event(RequestSchema):
    user_id: User | None = Field(None, description="The user. Without one, the event is a guest's.")
    visitor: Name | None = VISITOR_FIELD[1]
    movie_id: Id = ITEM_FIELD
    kind: Text | None = Field(
        None,
        description="view, cart, purchase and so on. It may be left out of a rating, or of a purchase with a "
        "quantity or an order_id.",
    )
    rating: Annotated[Number, Field(ge=-1e6, le=1e6)] | None = Field(
        None, description="The rating, on the database's rating scale."
    )
    happened_at: Text | None = Field(None, description="The event's time. The default is now.")
    quantity: Annotated[Number, Field(ge=-1e9, le=1e9)] | None = Field(
        None, description="The quantity. A return is negative."
    )
    value: Annotated[Number, Field(ge=-1e12, le=1e12)] | None = Field(
        None, description="The amount of the whole line."
    )
    currency: Name | None = Field(None, description="The value's currency, such as EUR.")
    order_id: Text | None = Field(None, description="The order or session.")
    event_id: Name | None = Field(None, description="A unique id, used to drop duplicates.")
    list_id: Name | None = Field(None, description="The list that led to it.")


class Movie(RequestSchema):
    """Any other key is an attribute, such as stock or price. A null clears a value."""

    model_config = ConfigDict(extra="allow")

    movie_id: Id = ITEM_FIELD
    title: Text | None = Field(None, description="The item's name.")
    year: Annotated[int, Field(ge=0, le=9999)] | None = Field(None, description="The item's year.")
    genres: Texts | Text | None = Field(
        None, description="The item's genres. The default is the attribute category."
    )
    attributes: dict[Name, Any] | None = Field(None, description="Attributes may be given here too.")


class Shelf(RequestSchema):
    placement: Name = Field(description="The placement's name.")
    item_ids: Clicks = Field(
        [],
        validation_alias=AliasChoices("item_ids", "movie_ids"),
        description="The items on the page, or in the cart.",
    )


class ShelvesBase(RequestSchema):
    visitor: Name | None = VISITOR_FIELD[1]
    shelves: list[Shelf] = Field(
        max_length=limits.MAX_SHELVES, description="The shelves. Each excludes the items of those before it."
    )
    excluded_ids: list[Id] = Field(
        [],
        max_length=limits.MAX_EXCLUDED_IDS,
        description="Items that no shelf may show, such as those already on the page.",
    )


class Shelves(ShelvesBase):
    user: User | None = USER_FIELD[1]


TOKEN_FIELD = Field(
    None,
    max_length=4000,
    description="A JWT with sub and exp, which the shop has signed with the key by HS256.",
)


class PublicShelves(ShelvesBase):
    token: str | None = TOKEN_FIELD


class PublicEvent(RequestSchema):
    movie_id: Id = ITEM_FIELD
    kind: Literal["view", "click", "cart", "impression"] = Field(
        description="What happened. Only your own server may post a purchase."
    )
    list_id: Name | None = Field(None, description="The list that led to it.")


class PublicEvents(RequestSchema):
    visitor: Name | None = VISITOR_FIELD[1]
    token: str | None = TOKEN_FIELD
    events: list[PublicEvent] = Field(max_length=limits.MAX_PUBLIC_BATCH_SIZE, description="The events.")


class Forget(RequestSchema):
    user: Id = Field(validation_alias=AliasChoices("user", "user_id"), description="The user's id.")


class ItemReference(RequestSchema):
    movie_id: Id = ITEM_FIELD


class WithdrawRequest(QuerySchema):
    movie: Ids = Field([], description="An item's id. May be repeated.")


Events = Annotated[list[Event], Field(max_length=limits.MAX_BATCH_SIZE)]
Movies = Annotated[list[Movie], Field(max_length=limits.MAX_BATCH_SIZE)]
