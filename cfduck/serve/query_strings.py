"""Request schemas for query strings: a list is a repeated parameter, and a map is written as at_most=price=5."""

from collections.abc import Callable, Coroutine, Iterable
from functools import cache, partial
from typing import Annotated, Any, get_type_hints

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BeforeValidator, Field, ValidationError, create_model, model_validator

from cfduck.serve.errors import HttpError, translate_validation_error
from cfduck.serve.schemas import ALIASES, RequestSchema


@cache
def create_query_schema(schema: type[RequestSchema]) -> type[RequestSchema]:
    """Return a subclass of `schema` that accepts each field as one string or a list of strings."""
    field_schemas = schema.model_json_schema()["properties"]
    map_schemas = {
        name: branch
        for name, json_schema in field_schemas.items()
        if (branch := _find_branch(json_schema, "object"))
    }
    repeatable = {
        name
        for name, json_schema in field_schemas.items()
        if name in map_schemas or _find_branch(json_schema, "array")
    }

    def merge_texts(cls: type, parameters: dict[str, str | list[str]]) -> dict[str, object]:
        texts: dict[str, list[str]] = {}
        for name, value in parameters.items():
            texts.setdefault(ALIASES.get(name, name), []).extend([value] if isinstance(value, str) else value)
        return {
            name: values if name in repeatable else _get_single_value(name, values)
            for name, values in texts.items()
        }

    map_fields: dict[str, Any] = {
        name: (
            Annotated[
                field.annotation,
                BeforeValidator(
                    partial(_parse_map, name, _has_list_values(map_schemas[name])),
                    json_schema_input_type=list[str],
                ),
            ],
            Field(None, description=field.description),
        )
        for name, field in schema.model_fields.items()
        if name in map_schemas
    }
    validators: dict[str, Any] = {"merge_texts": model_validator(mode="before")(merge_texts)}
    return create_model(f"{schema.__name__}Query", __base__=schema, __validators__=validators, **map_fields)


def parse_query_string(pairs: Iterable[tuple[str, str]], query_schema: type[RequestSchema]) -> RequestSchema:
    texts: dict[str, list[str]] = {}
    for name, text in pairs:
        texts.setdefault(name, []).append(text)
    try:
        return query_schema.model_validate(texts)
    except ValidationError as error:
        first_error = error.errors(include_input=False)[0]
        raise translate_validation_error(
            first_error["type"], first_error["msg"], first_error["loc"]
        ) from None


class QueryRoute(APIRoute):
    """A route whose endpoint takes the request and `query`, a request schema annotated with Query().

    FastAPI documents it as usual. But it would look up each of a list's thirty fields in every query string, which
    takes as long as the rest of a cached response. So the schema validates only the fields that are present.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        schema = get_type_hints(self.endpoint)["query"]

        async def handle_request(request: Request) -> Response:
            response: Response = await self.endpoint(
                request, parse_query_string(request.query_params.multi_items(), schema)
            )
            return response

        return handle_request


def _get_single_value(name: str, texts: list[str]) -> str:
    if len(set(texts)) > 1:
        raise HttpError(422, f"Expected one value; got {len(set(texts))} different values.", name)
    return texts[0]


def _find_branch(json_schema: dict[str, Any], json_type: str) -> dict[str, Any] | None:
    """The JSON schema, or the branch of its union, that has this type."""
    return next(
        (
            branch
            for branch in [json_schema, *json_schema.get("anyOf", [])]
            if branch.get("type") == json_type
        ),
        None,
    )


def _has_list_values(map_schema: dict[str, Any]) -> bool:
    value_schemas = [
        *map_schema.get("patternProperties", {}).values(),
        map_schema.get("additionalProperties"),
    ]
    return any(
        isinstance(json_schema, dict) and _find_branch(json_schema, "array") for json_schema in value_schemas
    )


def _parse_map(name: str, has_list_values: bool, texts: list[str]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for text in texts:
        key, separator, value = text.partition("=" if "=" in text else ":")
        if not separator:
            raise HttpError(422, f"Expected NAME=VALUE, as in {name}=price=5.", name)
        entries[key] = [*entries.get(key, []), value] if has_list_values else value
    return entries
