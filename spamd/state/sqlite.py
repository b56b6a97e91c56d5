"""One SQLite file with a format version. It connects when first used, and again after a failure or a restore."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from spamd.errors import Damaged, NewerFormat, StoreUnavailable
from spamd.state.files import create_private, identity, sync_folder, unique_name

BUSY_SECONDS = 3

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Sqlite:
    """For one thread at a time.

    A `disposable` file skips fsync, and is started afresh if it is found damaged. A `standalone` one lies outside the
    state folder: it stays its maker's, and has no write-ahead log. If the file is missing it is made, unless
    `before_creating` raises.
    """

    def __init__(
        self,
        path: Path,
        schema: str,
        version: int,
        *,
        disposable: bool = False,
        standalone: bool = False,
        before_creating: Callable[[], None] = lambda: None,
    ) -> None:
        self._standalone = standalone
        self._before_creating = before_creating
        self.name = str(path)
        self._path = path
        self._schema = schema
        self._version = version
        self._disposable = disposable
        self._connection: sqlite3.Connection | None = None
        self._identity: tuple[int, int] | None = None

    def query(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        try:
            return self._connect().execute(statement, values).fetchall()
        except sqlite3.Error as error:
            self.close()
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
                raise self._damaged(str(error)) from error
            raise StoreUnavailable(f"cannot use {self.name}: {error}") from error
        except OSError as error:
            raise StoreUnavailable(f"cannot use {self.name}: {error.strerror}") from error

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        self.query("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield
        except BaseException:
            self.close()  # which rolls back
            raise
        self.query("COMMIT")

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _connect(self) -> sqlite3.Connection:
        if self._connection and (self._connection.in_transaction or identity(self._path) == self._identity):
            return self._connection
        self.close()
        if not self._path.exists():
            self._before_creating()
            self._create()
        self._identity = identity(self._path)
        # SQLite would take an emptied file for a new database, and delete its write-ahead log.
        if self._path.stat().st_size == 0:
            raise self._damaged("it is empty")
        self._connection = sqlite3.connect(
            self._path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        (version,) = self._connection.execute("PRAGMA user_version").fetchone()
        if version != self._version:
            self.close()
            if version > self._version:
                raise NewerFormat(self.name, version, self._version)
            raise self._damaged("it is not a file of spamd's")
        self._connection.execute(f"PRAGMA synchronous = {'NORMAL' if self._disposable else 'FULL'}")
        self._connection.execute(f"PRAGMA journal_size_limit = {16 << 20}")
        return self._connection

    def _create(self) -> None:
        """The file appears whole or not at all, however many processes start at once."""
        draft = self._path.with_name(f".{unique_name()}")
        os.close(create_private(draft, for_folder_owner=not self._standalone))
        try:
            with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
                connection.executescript(f"BEGIN; {self._schema}; PRAGMA user_version = {self._version}; COMMIT")
                connection.execute(f"PRAGMA journal_mode = {'DELETE' if self._standalone else 'WAL'}")
            with suppress(FileExistsError):
                os.link(draft, self._path)
        finally:
            draft.unlink()
        sync_folder(self._path.parent)

    def _damaged(self, cause: str) -> StoreUnavailable:
        if not self._disposable:
            return Damaged(self.name, cause)
        for file in companions(self._path):
            file.unlink(missing_ok=True)
        return StoreUnavailable(f"{self.name} was damaged ({cause}) and starts afresh")


def companions(path: Path) -> list[Path]:
    """A database's file and those that SQLite keeps beside it, the main one last."""
    return [path.with_name(path.name + suffix) for suffix in ("-wal", "-shm", "-journal", "")]
