"""The error response, and the translation of other errors into it."""

from collections.abc import Sequence

from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from cfduck.errors import CfduckError, Parameter

FIELD_NAMES = {"who": "user", "opinions": "clicked", "movies": "movie"}
"""The request field for each macro parameter that has another name in HTTP."""
STATUS_BY_CODE = {"inbox_unavailable": 503, "timeout": 504, "disk_full": 507}
DEFAULT_CODE_BY_STATUS = {
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    408: "timeout",
    413: "limit_exceeded",
    429: "too_many_requests",
}
CODE_BY_PYDANTIC_TYPE = {
    "missing": "missing_argument",
    "extra_forbidden": "unknown_option",
    "literal_error": "invalid_choice",
    **dict.fromkeys(("too_long", "string_too_long"), "limit_exceeded"),
    **dict.fromkeys(("greater_than", "greater_than_equal", "less_than", "less_than_equal"), "out_of_range"),
}


class ErrorResponse(BaseModel):
    error: str = Field(description="What is wrong.")
    code: str = Field(description="The kind of error, such as unknown_movie.")
    field: str | None = Field(description="The field or header at fault, if it is one.")


class HttpError(Exception):
    def __init__(
        self,
        status: int,
        message: str,
        field: str | None = None,
        *,
        code: str | None = None,
        has_field_prefix: bool = True,
    ) -> None:
        super().__init__(f"{field}: {message}" if field and has_field_prefix else message)
        self.status, self.field = status, field
        self.code = code or DEFAULT_CODE_BY_STATUS.get(status, "invalid_input")

    def to_response(self) -> JSONResponse:
        headers_by_status = {
            401: {"www-authenticate": 'Basic realm="cfduck"'},
            429: {"retry-after": "60"},
            503: {"retry-after": "1"},
        }
        return JSONResponse(
            ErrorResponse(error=str(self), code=self.code, field=self.field).model_dump(),
            self.status,
            None if self.field == "token" else headers_by_status.get(self.status),
        )


def translate_validation_error(error_type: str, message: str, location: Sequence[int | str]) -> HttpError:
    """Convert a Pydantic validation error. An empty `location` means the whole body."""
    if error_type == "json_invalid" or (error_type == "missing" and not location):
        return HttpError(400, "Request body is not valid JSON.", "body")
    # A field of an object in a list is three deep. Further parts, and those with brackets, name a union's branch.
    parts = location[: 3 if location[1:] and isinstance(location[1], int) else 2]
    path = "".join(
        f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts if "[" not in str(part)
    )
    message = "Unknown field. See /docs for the valid fields" if error_type == "extra_forbidden" else message
    status = 413 if error_type == "too_long" and not path else 422
    return HttpError(
        status, f"{message}.", path.lstrip(".") or "body", code=CODE_BY_PYDANTIC_TYPE.get(error_type)
    )


def translate_error(error: CfduckError) -> HttpError:
    """The message has HTTP's field names, and no hint, since a client has no access to the database file."""
    message = error.format_message(_format_field, has_hint=False)
    field = FIELD_NAMES.get(error.parameter, error.parameter) if error.parameter else None
    return HttpError(
        STATUS_BY_CODE.get(error.code, 400), message, field, code=error.code, has_field_prefix=False
    )


def _format_field(parameter: Parameter) -> str:
    name = FIELD_NAMES.get(parameter.name, parameter.name)
    return name if parameter.value is None else f"{name}={parameter.value}"
