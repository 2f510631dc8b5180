"""The base class of Reader and Writer."""

import warnings
from abc import abstractmethod
from collections.abc import Collection, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import Enum
from typing import Final

from cfduck.errors import CfduckError, InboxError
from cfduck.storage import install
from cfduck.storage.cache import QueryCache
from cfduck.storage.session import Session
from cfduck.storage.snapshot import Offsets, Snapshot


class AllUsers(Enum):
    ALL_USERS = "all users"


ALL_USERS: Final = AllUsers.ALL_USERS

type Users = Collection[str] | AllUsers


class Database(Session):
    """A cfduck file, or one that a load can install into. An earlier release's is read through an overlay."""

    cache_threshold = 2
    """The number of requests for a result at which it is cached. A process that runs one query caches nothing."""

    def open(self) -> None:
        super().open()
        self.cache = QueryCache(self)
        self._is_overlay_materialized = False
        try:
            if self.is_installed and not install.is_current(self):
                self.instance.is_upgraded = False
                self._overlay = install.create_overlay(self)
        except BaseException:
            self.close()
            raise

    @property
    def is_installed(self) -> bool:
        self._is_installed = self._is_installed or install.read_format_version(self) > 0
        return self._is_installed

    def require_installed(self) -> None:
        if not self.is_installed:
            raise CfduckError(
                f"{self.path} has no cfduck ratings.",
                code="not_installed",
                hint="Load some with: cfduck load FILE",
            )

    @contextmanager
    def open_snapshot(self, users: Users = ALL_USERS) -> Iterator[Snapshot]:
        """Query the file together with the inbox's pending catalog changes, and the pending events of `users`."""
        with self.acquire_connection():
            self.require_installed()
            yield self._apply_pending(users)

    @contextmanager
    def open_stored_rows(self) -> Iterator[None]:
        """Query the file alone, without the inbox's pending entries."""
        with self.acquire_connection():
            self.require_installed()
            self.set_temporary_views("")
            yield

    def get_file_snapshot(self) -> Snapshot:
        """A snapshot that does not read the inbox. It is valid only for results that depend on the file alone."""
        return Snapshot(self, Offsets())

    def materialize_overlay(self) -> None:
        """Compute the lookup tables that a build stores, which an overlay otherwise recomputes in each query."""
        if self.has_overlay and not self._is_overlay_materialized:
            with (
                self.instance.write_lock,
                self.use_separate_connection(self.code_catalog),
                self.use_timeout(0),
            ):
                if not self._is_overlay_materialized and self.fetch_scalar(
                    "select exists (from cf_internal.model)"
                ):
                    with self.transaction():
                        self.run_script("model/fit/materialize")
                self._is_overlay_materialized = True

    def can_cache(self) -> bool:
        """False in a transaction, whose uncommitted changes must not reach the cache."""
        return not self.is_in_transaction()

    def count_pending(self) -> int:
        """The number of posted events and products that the file lacks."""
        return 0

    def _report_inbox_error(self, error: InboxError) -> None:
        warnings.warn(f"{error} Pending events and products are omitted.", stacklevel=2)

    @abstractmethod
    def acquire_write_lock(self) -> AbstractContextManager[None]:
        """Exclude this process's other writers. Raises ReadOnlyError in a Reader."""

    @abstractmethod
    def get_file_version(self) -> Hashable:
        """A value that changes with each write to the file."""

    @abstractmethod
    def _apply_pending(self, users: Users) -> Snapshot: ...
