"""The queries of the Python API. Each has the name and the options of a public SQL macro."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from numbers import Integral
from pathlib import Path
from typing import Any, Unpack

from cfduck.options import (
    AudienceOptions,
    BasketOptions,
    ColumnOptions,
    Evaluation,
    Events,
    GroupOptions,
    Id,
    Length,
    ListOptions,
    Names,
    NeighborOptions,
    Reading,
    SimilarAllOptions,
    SimilarOptions,
    ValidationOptions,
    WhyOptions,
    to_tuple,
    validate_options,
)
from cfduck.query import registry
from cfduck.query.execute import execute_query
from cfduck.query.plan import QueryType
from cfduck.query.request import QueryRequest
from cfduck.query.result import QueryResult
from cfduck.storage.database import ALL_USERS, Database, Users
from cfduck.storage.export import check_output
from cfduck.storage.session import Record
from cfduck.storage.sql_text import Struct
lazy from cfduck.load.predictions import predict_file_pairs
lazy from cfduck.load.profiles import Profile, RatingsByMovie
lazy from cfduck.load.read_options import ReadOptions
lazy from cfduck.load.readers.sources import Source
lazy from cfduck.model.evaluate import Choices, evaluate_methods
lazy from cfduck.model.tune import tune_settings

type AnonymousUser = RatingsByMovie | Profile | Sequence[Id]

INFO_QUERY = (
    "select * from summary, "
    "(select built_at, ratings_changed, settings_changed, auto_method, on_spark, is_dated, fitted from model_status)"
)


class Queries[Result]:
    def __init__(self, database: Database, convert_result: Callable[[QueryResult], Result]) -> None:
        self.database, self._convert_result = database, convert_result

    def recommend(
        self,
        user: Id,
        *,
        clicked: Names | None = None,
        events: Events | None = None,
        **options: Unpack[ListOptions],
    ) -> Result:
        """The top n for a known user. `clicked` adds a visit's ids to their history, and `events` adds events."""
        request = QueryRequest(user, clicked=to_tuple(clicked) or None, events=_encode_events(events))
        return self._execute_query(registry.RECOMMEND, request, options)

    def recommend_for(self, opinions: AnonymousUser, **options: Unpack[ListOptions]) -> Result:
        """The top n for an anonymous user: a dict of movies to ratings, a profile, or ids with the latest last."""
        return self._execute_query(
            registry.RECOMMEND_FOR, QueryRequest(opinions=_to_opinions(opinions)), options
        )

    def recommend_all(
        self,
        first_user: Id | None = None,
        last_user: Id | None = None,
        *,
        users: Sequence[Id] | None = None,
        **options: Unpack[ListOptions],
    ) -> Result:
        """The top n for everyone, or for some users, computed in blocks."""
        user_ids = None if users is None else _to_user_ids(users)
        request = QueryRequest(users=user_ids, first_user=first_user, last_user=last_user)
        return self._execute_query(registry.RECOMMEND_ALL, request, options)

    def recommend_each(
        self,
        visits: Mapping[str, Sequence[str]],
        *,
        events: Events | None = None,
        **options: Unpack[ListOptions],
    ) -> Result:
        """The top n for each of some users, who may be unknown, and the ids that they clicked. It is one query."""
        request = QueryRequest(users=[], clicked=visits, events=_encode_events(events))
        return self._execute_query(registry.RECOMMEND_ALL, request, options)

    def recommend_group(
        self,
        users: Sequence[Id] = (),
        profiles: Mapping[str, AnonymousUser] | None = None,
        **options: Unpack[GroupOptions],
    ) -> Result:
        """One list for several users, and anonymous users by name: seen by none, and disliked by none."""
        members = {
            name: _to_dated_ratings(_to_opinions(profile)) for name, profile in (profiles or {}).items()
        }
        request = QueryRequest(users=_to_user_ids(users), profiles=members or None)
        return self._execute_query(registry.RECOMMEND_GROUP, request, options)

    def similar_users(self, user: Id, **options: Unpack[NeighborOptions]) -> Result:
        """A user's nearest neighbors."""
        return self._execute_query(registry.SIMILAR_USERS, QueryRequest(user), options)

    def similar_movies(
        self, movie: Id, *, user: Id | None = None, **options: Unpack[SimilarOptions]
    ) -> Result:
        """The movies most like one movie. What `user` has is left out, unless `include_seen`."""
        return self._execute_query(registry.SIMILAR_MOVIES, QueryRequest(user, movie=movie), options)

    def similar_all(self, **options: Unpack[SimilarAllOptions]) -> Result:
        """The movies most like each movie, computed in blocks."""
        return self._execute_query(registry.SIMILAR_ALL, QueryRequest(), options)

    def basket(self, movies: Names, *, user: Id | None = None, **options: Unpack[BasketOptions]) -> Result:
        """What goes with some movies or products in one order. What `user` has is left out, unless `include_seen`."""
        return self._execute_query(registry.BASKET, QueryRequest(user, movies=to_tuple(movies)), options)

    def audience(self, movie: Id, **options: Unpack[AudienceOptions]) -> Result:
        """The users most likely to want one movie. Here allow and deny name users."""
        user_ids = {
            name: _to_user_ids(ids)
            for name, ids in options.items()
            if name in ("allow", "deny") and ids is not None
        }
        return self._execute_query(registry.AUDIENCE, QueryRequest(movie=movie), {**options, **user_ids})

    def predict(self, user: Id, movie: Id) -> Result:
        """The rating that a user would give a movie."""
        return self._execute_query(registry.PREDICT, QueryRequest(user, movie=movie), {})

    def predict_pairs(self, pairs: Source, **reading: Unpack[ColumnOptions]) -> Result:
        """Predicted ratings for a file or DataFrame of users and movies."""
        return self._convert_result(
            predict_file_pairs(self.database, pairs, validate_options(reading, Reading))
        )

    def why(
        self,
        user: Id,
        movie: Id,
        *,
        clicked: Names | None = None,
        events: Events | None = None,
        **options: Unpack[WhyOptions],
    ) -> Result:
        """Every term in a known user's score for a movie."""
        request = QueryRequest(
            user, movie=movie, clicked=to_tuple(clicked) or None, events=_encode_events(events)
        )
        return self._execute_query(registry.WHY, request, options)

    def why_for(self, opinions: AnonymousUser, movie: Id, **options: Unpack[WhyOptions]) -> Result:
        """Every term in an anonymous user's score for a movie."""
        request = QueryRequest(opinions=_to_opinions(opinions), movie=movie)
        return self._execute_query(registry.WHY_FOR, request, options)

    def find_movies(self, text: str, **options: Unpack[Length]) -> Result:
        """The movies whose titles fit some text."""
        return self._execute_query(registry.FIND_MOVIES, QueryRequest(text=text), options)

    def rules(self) -> Result:
        """The rules, each with its state and how many movies it matches."""
        return self._select_rows("from cf_internal.rule_list()", users=())

    def placements(self) -> Result:
        """The placements, each with its query type and its options."""
        return self._select_rows("from main.placements order by name", users=())

    def variants(self) -> Result:
        """The variants, each with its share and its options."""
        query = (
            "select name, round(high - low, 9) as share, options from cf_internal.variant_ranges order by low"
        )
        return self._select_rows(query, users=())

    def variant_of(self, user: Id) -> str | None:
        """A user's variant, or None if there are no variants."""
        query = self.database.resolve_name_conflicts("select main.variant_of")
        with self.database.open_snapshot(users=()):
            name: str | None = self.database.fetch_scalar(t"{query:sql}({user})")
        return name

    def results(self) -> Result:
        """Each variant's experiment results, compared with the control's."""
        return self._select_rows("from main.results")

    def sql(self, query: str, parameters: Sequence[object] | Mapping[str, object] | None = None) -> Result:
        """Run any SQL. `parameters` fill each ? or $name in it."""
        return self._convert_result(
            QueryResult.from_sql(self.database, query, parameters=parameters, is_user_sql=True)
        )

    def info(self) -> Result:
        """One row: the file's row counts, the state of its model, and the number of pending entries."""
        db = self.database
        return self._convert_result(
            QueryResult.from_job(
                db,
                lambda: f"select *, {db.count_pending()} as waiting from ({INFO_QUERY})",
                lambda: f"select *, 0 as waiting from ({INFO_QUERY})",
            )
        )

    def evaluate(
        self,
        methods: Sequence[str] | None = None,
        *,
        set: Choices | None = None,
        novelty: Sequence[float] | float | None = None,
        diversity: Sequence[float] | float | None = None,
        test: Source | None = None,
        lists: Source | Mapping[str, Source] | None = None,
        per_user: bool = False,
        write_split: str | Path | None = None,
        by: str | Sequence[str] = (),
        hits: str | Path | None = None,
        **options: Unpack[Evaluation],
    ) -> Result:
        """Compare methods, and each choice of the settings in `set`, with the baselines on held-out ratings."""
        validated_options, choices = validate_options(options, Evaluation), dict(set or {})
        reading = ReadOptions(
            **{name: validated_options[name] for name in Reading.__annotations__ if name in validated_options}
        )
        for name, levels in (("novelty", novelty), ("diversity", diversity)):
            if levels:  # Include 0 as a baseline, to show the cost in accuracy.
                choices[name] = [0, *([levels] if isinstance(levels, int | float) else levels)]
        names = [methods] if isinstance(methods, str) else methods
        named_lists = lists if isinstance(lists, Mapping) else {} if lists is None else {"lists": lists}
        split_directory = None if write_split is None else Path(write_split)
        group_by, hits_path = [by] if isinstance(by, str) else by, None if hits is None else Path(hits)
        if hits_path:
            check_output(hits_path, self.database.path, [])

        def compute_scores() -> list[Record]:
            means, parts = evaluate_methods(
                self.database,
                names,
                choices,
                test,
                named_lists,
                validated_options,
                reading,
                per_user,
                split_directory,
                group_by,
                hits_path,
            )
            return parts if per_user or group_by else means

        return self._convert_result(QueryResult.from_records(self.database, compute_scores))

    def tune(self, *, dry_run: bool = False, **options: Unpack[ValidationOptions]) -> Result:
        """Search for better settings on a validation part, and store them if the gain is beyond noise."""
        validated_options = validate_options(options, ValidationOptions)
        return self._convert_result(
            QueryResult.from_records(
                self.database, lambda: tune_settings(self.database, validated_options, dry_run)
            )
        )

    def _execute_query(
        self, query_type: QueryType, request: QueryRequest, options: Mapping[str, Any]
    ) -> Result:
        return self._convert_result(execute_query(self.database, query_type, [request], options))

    def _select_rows(self, query: str, users: Users = ALL_USERS) -> Result:
        return self._convert_result(
            QueryResult.from_sql(self.database, self.database.resolve_name_conflicts(query), users)
        )


def _to_opinions(opinions: Any) -> dict[Any, Any] | tuple[Id, ...]:
    """A profile, a dict or a Series as a dict, and anything else as a tuple of ids."""
    if any(getattr(opinions, "times", {}).values()):
        return {
            name: Struct(rating=rating, rated_at=opinions.times[name])
            for name, rating in opinions.ratings.items()
        }
    opinions = getattr(opinions, "ratings", opinions)
    return dict(opinions) if hasattr(opinions, "keys") else to_tuple(opinions)


def _to_dated_ratings(opinions: dict[Any, Any] | tuple[Id, ...]) -> dict[str, Struct]:
    """The result of _to_opinions in one form, since the maps of a group must have one SQL type."""
    if isinstance(opinions, tuple):
        opinions = {
            name: Struct(rating=None, rated_at=datetime.min + timedelta(seconds=index))
            for index, name in enumerate(opinions)
        }
    return {
        f"id:{name}" if isinstance(name, Integral) else name: (
            rating
            if isinstance(rating, Struct)
            else Struct(rating=rating if rating == rating else None, rated_at=None)
        )
        for name, rating in opinions.items()
    }


def _to_user_ids(users: object) -> list[str]:
    return list(map(str, to_tuple(users)))


def _encode_events(events: Events | None) -> str | None:
    return json.dumps(list(events), default=str) if events else None
