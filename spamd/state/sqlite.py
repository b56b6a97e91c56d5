"""One SQLite file. It connects when first used, and again after a failure or a restore."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from spamd.errors import Damaged, StoreUnavailable
from spamd.state.files import create_private, draft_path, identity, sync_folder
from spamd.state.migrations import Step, marks, migrate, require_readable, steps_due

BUSY_SECONDS = 3

_CHECKPOINT_SECONDS = 10
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class SqliteConnection:
    """What all kinds of file have in common. For one thread at a time."""

    def __init__(self, path: Path, steps: Sequence[Step]) -> None:
        self.name = str(path)
        self._path = path
        self._steps = steps
        self._connection: sqlite3.Connection | None = None

    def query(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        return self._run(sqlite3.Connection.execute, statement, values)

    def insert(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            self._run(sqlite3.Connection.executemany, f"INSERT INTO {table} VALUES {marks(len(rows[0]))}", rows)

    def _run(self, execute: Callable[..., sqlite3.Cursor], statement: str, values: Sequence[object]) -> list[Any]:
        try:
            return execute(self._connect(), statement, values).fetchall()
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
            # A later release may have migrated the file since it was opened.
            require_readable(self.name, self.read_format(), self._steps)
            yield
        except BaseException:
            self.close()  # which rolls back
            raise
        self.query("COMMIT")

    def erase_deleted(self, *tables: str) -> None:
        self.query("VACUUM")
        deadline = time.monotonic() + _CHECKPOINT_SECONDS
        while self.query("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                raise StoreUnavailable(f"another process is still reading {self.name}")
            time.sleep(0.05)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def has_table(self, table: str) -> bool:
        return bool(self.query("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)))

    def run_script(self, sql: str) -> None:
        # Not executescript, which commits first.
        statement = ""
        for piece in sql.split(";"):
            statement += piece + ";"
            if sqlite3.complete_statement(statement):
                self.query(statement)
                statement = ""
        self.query(statement)

    def read_format(self) -> int:
        return int(self.query("PRAGMA user_version")[0][0])

    def write_format(self, number: int) -> None:
        self.query(f"PRAGMA user_version = {number}")

    def _connect(self) -> sqlite3.Connection:
        if self._connection and not self._is_stale(self._connection):
            return self._connection
        self.close()
        try:
            return self._open()
        except BaseException:
            self.close()
            raise

    def _is_stale(self, connection: sqlite3.Connection) -> bool:
        return False

    def _open(self) -> sqlite3.Connection:
        connection = self._attach(self._path)
        migrate(self, self._steps)
        return connection

    def _attach(self, path: Path | str) -> sqlite3.Connection:
        self._connection = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        return self._connection

    def _attach_existing(self) -> sqlite3.Connection:
        # SQLite would take an emptied file for a new database, and delete its write-ahead log.
        if self._path.stat().st_size == 0:
            raise self._damaged("it is empty")
        connection = self._attach(self._path)
        if self.read_format() < 1:
            raise self._damaged("it is not a file of spamd's")
        return connection

    def _damaged(self, cause: str) -> StoreUnavailable:
        return Damaged(self.name, cause)


class Sqlite(SqliteConnection):
    """A file in the state folder. If it is missing it is made, unless `before_creating` raises.

    A `disposable` one skips fsync, and is started afresh if it is found damaged.
    """

    def __init__(
        self,
        path: Path,
        steps: Sequence[Step],
        *,
        disposable: bool = False,
        before_creating: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(path, steps)
        self._before_creating = before_creating
        self._disposable = disposable
        self._identity: tuple[int, int] | None = None

    def _is_stale(self, connection: sqlite3.Connection) -> bool:
        return not connection.in_transaction and identity(self._path) != self._identity

    def _open(self) -> sqlite3.Connection:
        if not self._path.exists():
            self._before_creating()
            self._create()
        self._identity = identity(self._path)
        connection = self._attach_existing()
        connection.execute(f"PRAGMA synchronous = {'NORMAL' if self._disposable else 'FULL'}")
        connection.execute(f"PRAGMA journal_size_limit = {16 << 20}")
        migrate(self, self._steps)
        connection.execute("PRAGMA journal_mode = WAL")  # a restored backup has none yet
        return connection

    def _create(self) -> None:
        """The file appears whole or not at all, however many processes start at once."""
        draft = draft_path(self._path)
        os.close(create_private(draft))
        try:
            with closing(SqliteConnection(draft, self._steps)) as new:
                new.name = self.name
                new.query("PRAGMA journal_mode = WAL")
            with suppress(FileExistsError):
                os.link(draft, self._path)
        finally:
            draft.unlink()
        sync_folder(self._path.parent)

    def _damaged(self, cause: str) -> StoreUnavailable:
        if not self._disposable:
            return super()._damaged(cause)
        for file in companions(self._path):
            file.unlink(missing_ok=True)
        return StoreUnavailable(f"{self.name} was damaged ({cause}) and starts afresh")


class SqliteSource(SqliteConnection):
    """A file that is only read, such as a backup. If it needs steps, a temporary copy gets them."""

    def _open(self) -> sqlite3.Connection:
        connection = self._attach_existing()
        if not steps_due(self, self._steps):
            return connection
        with closing(connection):
            copy = self._attach("")  # on disk, with no name
            connection.backup(copy)
        migrate(self, self._steps)
        return copy


class SqliteDraft(SqliteConnection):
    """A new database beside `path`. Its file has no name, so nothing is left of it however the process ends."""

    def _open(self) -> sqlite3.Connection:
        draft = draft_path(self._path)
        try:
            self._file = open(create_private(draft, for_folder_owner=False), "rb")  # noqa: SIM115
            connection = self._attach(draft)
        finally:
            draft.unlink(missing_ok=True)
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("PRAGMA synchronous = OFF")
        migrate(self, self._steps)
        return connection

    def content(self) -> Iterator[bytes]:
        self._connect()
        return iter(lambda: self._file.read(1 << 20), b"")

    def close(self) -> None:
        if self._connection:
            super().close()
            self._file.close()


def companions(path: Path) -> list[Path]:
    """A database's file and those that SQLite keeps beside it, the main one last."""
    return [path.with_name(path.name + suffix) for suffix in ("-wal", "-shm", "-journal", "")]
