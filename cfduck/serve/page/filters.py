"""The filter form that the "Try it" and user views share."""

from cfduck.serve import schemas
from cfduck.serve.page.rendering import TemplateContext
from cfduck.serve.reloader import ServedDatabase

GENRES_QUERY = (
    "select name from (select unnest(genres) as name from cf_internal.all_movies) "
    "group by name order by count(*) desc, name limit 60"
)
HAS_PRICES_QUERY = "select exists (from cf_internal.all_attributes where name = 'price')"
PRICE_FIELD = (schemas.Number | None, None)


def fetch_choices(served: ServedDatabase) -> TemplateContext:
    return {
        "genres": sorted(
            name for (name,) in served.get_cached("genres", lambda: served.db.execute(GENRES_QUERY))
        ),
        "has_prices": served.get_cached("has prices", lambda: served.db.fetch_scalar(HAS_PRICES_QUERY)),
    }


def to_options(parameters: TemplateContext) -> TemplateContext:
    """Convert form values to list options. A diversity of 0 is the slider's default, and is omitted."""
    options = {
        name: value
        for name, value in parameters.items()
        if name != "price" and (name != "diversity" or value)
    }
    return options | (
        {"at_most": {**parameters.get("at_most", {}), "price": parameters["price"]}}
        if "price" in parameters
        else {}
    )
