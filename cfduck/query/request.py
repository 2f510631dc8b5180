"""The arguments of one query, and the resolution of the ids and titles in them."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from cfduck.options import Id, to_tuple
from cfduck.storage.snapshot import Dependency, Snapshot
from cfduck.storage.sql_text import render_call

UNAMBIGUOUS_IDS = "from cf_internal.unambiguous_ids"


class QueryRequest(NamedTuple):
    """The subject of one result. Each field but `denied` is the public macros' parameter of the same name."""

    who: Id | None = None
    opinions: Mapping[Any, Any] | tuple[Id, ...] | None = None
    clicked: Mapping[str, Sequence[str]] | tuple[Id, ...] | None = None
    events: str | None = None
    movie: Id | None = None
    movies: tuple[Id, ...] | None = None
    users: Sequence[str] | None = None
    profiles: Mapping[str, Any] | None = None
    text: str | None = None
    first_user: Id | None = None
    last_user: Id | None = None
    first_movie: Id | None = None
    last_movie: Id | None = None
    denied: tuple[str, ...] = ()
    """The ids of the movies that are excluded from this one list."""


class MovieResolver:
    """Resolves titles, SKUs and ids to stored ids, as the input steps of the public macros do."""

    def __init__(self, snapshot: Snapshot, options: Mapping[str, Any]) -> None:
        self._snapshot = snapshot
        self._by_id, self._is_lenient = options.get("by_id"), options.get("lenient")

    def resolve_request(self, request: QueryRequest) -> QueryRequest:
        """A map of ratings is left to the SQL that validates it."""
        if request.movie is not None:
            movie_ids = self._resolve_names("movie", request.movie, "never", "none")
            request = request._replace(movie=movie_ids[0] if movie_ids else _strip_prefix(request.movie))
        if request.movies is not None:
            request = request._replace(movies=self._resolve_names("movies", request.movies, "if all", "none"))
        if isinstance(request.clicked, tuple):
            request = request._replace(
                clicked=self._resolve_names("clicked", request.clicked, "always", "none")
            )
        if isinstance(request.opinions, tuple):
            request = request._replace(
                opinions=self._resolve_names("opinions", request.opinions, "always", "none")
            )
        return request

    def resolve_filter(self, parameter: str, names: object) -> tuple[str, ...]:
        """The ids for `allow` or `deny`."""
        return self._resolve_names(parameter, names, "if all", "ids")

    def has_only_unambiguous_ids(self, names: Sequence[object]) -> bool:
        """Whether each name is an id that no title could be mistaken for, so that no title matching is needed."""
        movie_ids = set(map(_strip_prefix, names))
        if self._snapshot.should_cache(UNAMBIGUOUS_IDS, Dependency.TITLES):
            return movie_ids <= self._snapshot.fetch_values(UNAMBIGUOUS_IDS, Dependency.TITLES)
        count = self._snapshot.db.fetch_scalar(
            t"select count(*) {UNAMBIGUOUS_IDS:sql} where movie_id in {sorted(movie_ids)}::varchar[]"
        )
        return bool(count == len(movie_ids))

    def _resolve_names(
        self,
        parameter: str,
        names: object,
        ids_first: Literal["never", "if all", "always"],
        skip_unknown: Literal["none", "ids"],
    ) -> tuple[str, ...]:
        """sql/views/titles/resolve_movies.sql defines `ids_first` and `skip_unknown`."""
        names = to_tuple(names)
        if not names or self.has_only_unambiguous_ids(names):
            return tuple(map(_strip_prefix, names))
        matches = render_call(
            "cf_internal.movie_ids",
            names,
            ids_first,
            "any" if self._is_lenient else skip_unknown,
            self._by_id,
            parameter=parameter,
        )
        rows = self._snapshot.db.execute(f"select movie_id {matches} order by position")
        return tuple(movie_id for (movie_id,) in rows)


def fetch_owned_items(snapshot: Snapshot, user_ids: Collection[str]) -> dict[str, list[str]]:
    """The movies that a list of similar movies or a basket excludes for each user who has any."""
    return dict(snapshot.db.execute(render_call("cf_internal.excluded_items", sorted(user_ids))))


def _strip_prefix(name: object) -> str:
    return str(name).removeprefix("id:")
