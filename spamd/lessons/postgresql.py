"""The lesson log's database, when several hosts share it. It connects when first used, and again after a failure.

Every call has a deadline. Nothing outlives a transaction on the server, neither a setting nor a prepared statement,
so a pooler such as PgBouncer may give each transaction another connection.
"""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from spamd.errors import SpamdError, StoreUnavailable
from spamd.lessons.postgresql_text import adapt_text
from spamd.state.migrations import Step, insert_all, migrate, require_readable

ANSWER_SECONDS = 5
# After a call has timed out, others fail at once for this long, or each of a queue of reports would wait in turn.
RETRY_SECONDS = 5

# A statement may have to go through the whole log, so it gets a second more for each of these.
_BYTES_PER_SECOND = 50_000_000
_MIGRATION_SECONDS = 600
_WRITE_LOCK = int.from_bytes(b"spamd")
# The address can override each of these.
_TIMEOUTS = {"connect_timeout": 3, "tcp_user_timeout": 5000, "keepalives_idle": 5, "keepalives_interval": 2}
# A host that dies in mid-append must not keep the lock from the others.
_LOCK = f"SET LOCAL idle_in_transaction_session_timeout = '30s'; SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
_VISIBLE_TABLES = "pg_tables WHERE schemaname = ANY (current_schemas(false))"


class _Connection(psycopg.Connection[Any]):
    """The deadline is kept on this side: a frozen server keeps none, and its kernel still answers keepalives."""

    seconds: float = ANSWER_SECONDS

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        return super().wait(self._limited(gen), *arguments, **options)

    def _limited(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg resumes an exchange ten times a second, even when nothing has come."""
        deadline, ready = time.monotonic() + self.seconds, None
        try:
            while True:
                ready = yield exchange.send(ready)
                if not ready and time.monotonic() > deadline:
                    raise psycopg.errors.ConnectionTimeout(f"no answer in {self.seconds:.0f} seconds")
        except StopIteration as end:
            return end.value


class Postgresql:
    """`before_creating` and `after_connecting` may raise, to refuse a database with no tables or the wrong ones."""

    def __init__(
        self,
        url: str,
        steps: Sequence[Step],
        before_creating: Callable[[], None] = lambda: None,
        after_connecting: Callable[[], None] = lambda: None,
    ) -> None:
        try:
            self._options: dict[str, Any] = {**_TIMEOUTS, "application_name": "spamd", **conninfo_to_dict(url)}
        except psycopg.Error:
            # libpq's message quotes the address, with its password.
            raise SpamdError("database: not a valid address; percent-encode @ / : and % in the password") from None
        # An unencoded @ in the password leaves the rest of it in the host's name.
        if "@" in str(self._options.get("host")) or str(self._options.get("port", "")).strip(",0123456789"):
            raise SpamdError("database: not a valid address; percent-encode @ / : and % in the password")
        self.name = f"PostgreSQL database {self._options.get('dbname', '')} on {self._options.get('host', 'this host')}"
        self._steps = steps
        self._before_creating = before_creating
        self._after_connecting = after_connecting
        self._connection: _Connection | None = None
        self._is_migrated = False
        self._bulk_seconds = 0.0
        self._retry_at, self._problem = 0.0, ""

    def query(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        if self._connection and self._connection.pgconn.transaction_status != TransactionStatus.IDLE:
            return self._execute(statement, values, self._bulk_seconds)
        with self._transaction("READ COMMITTED"):
            return self._execute(statement, values, self._bulk_seconds)

    def insert(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        insert_all(self, f"INSERT INTO {table}", rows)

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        with self._transaction("READ COMMITTED" if write else "REPEATABLE READ"):
            if write and self._is_migrated:
                # A later release may have migrated the database since this host connected.
                ((found,),) = self._execute(f"{_LOCK}; SELECT version FROM spamd_format")
                require_readable(self.name, found, self._steps)
            elif write:
                self._execute(_LOCK)
            yield

    def erase_deleted(self, *tables: str) -> None:
        # CLUSTER is VACUUM FULL within a transaction, where lock_timeout holds. The statistics quote common values.
        with self.transaction():
            for table in tables:
                self.query(f"CLUSTER {table} USING {table}_pkey; ANALYZE {table}")

    def close(self) -> None:
        self._is_migrated = False
        if self._connection:
            self._connection.close()
            self._connection = None

    def has_table(self, table: str) -> bool:
        # Not to_regclass, whose cache can hide tables that another host made while this one waited for the lock.
        return bool(self.query(f"SELECT 1 FROM {_VISIBLE_TABLES} AND tablename = ?", (table,)))

    def run_script(self, sql: str) -> None:
        self._execute(sql, (), _MIGRATION_SECONDS + self._bulk_seconds)

    def read_format(self) -> int:
        return int(self.query("SELECT version FROM spamd_format")[0][0]) if self.has_table("spamd_format") else 0

    def write_format(self, number: int) -> None:
        if self.has_table("spamd_format"):
            self.query(f"UPDATE spamd_format SET version = {number}")
        else:
            self.query(f"CREATE TABLE spamd_format AS SELECT {number} AS version")

    @contextmanager
    def _transaction(self, isolation: str) -> Iterator[None]:
        # Without lock_timeout, the server would keep a process for each call that was given up behind a lock.
        begin = f"BEGIN ISOLATION LEVEL {isolation}; SET LOCAL lock_timeout = '3s'"
        was_idle = self._is_migrated
        try:
            try:
                self._execute(begin)
            except StoreUnavailable:
                if not was_idle:
                    raise
                self._execute(begin)  # the server restarted while this connection was idle
            yield
        except BaseException:
            self.close()  # which rolls back
            raise
        self._execute("COMMIT")

    def _execute(self, statement: str, values: Sequence[object] = (), extra_seconds: float = 0) -> list[Any]:
        """The rows of the last statement."""
        if time.monotonic() < self._retry_at:
            raise StoreUnavailable(self._problem)
        try:
            connection = self._connection or self._connect()
            connection.seconds = ANSWER_SECONDS + extra_seconds
            if values:
                cursor = connection.execute(statement.replace("?", "%s"), values, binary=True)
            else:
                cursor = connection.execute(statement)
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.rownumber is not None else []
        except psycopg.Error as error:
            self.close()
            cause = str(error).strip().partition("\n")[0]  # the rest is hints, and the same for each address
            self._problem = f"cannot use {self.name}: {cause}"
            if isinstance(error, psycopg.errors.ConnectionTimeout | psycopg.errors.LockNotAvailable):
                self._retry_at = time.monotonic() + RETRY_SECONDS
            raise StoreUnavailable(self._problem) from error

    def _connect(self) -> _Connection:
        connection = self._connection = _Connection.connect(autocommit=True, prepare_threshold=None, **self._options)
        adapt_text(connection)
        size = "coalesce(sum(pg_total_relation_size(quote_ident(tablename)::regclass)), 0)"
        ((stored,),) = self.query(f"SELECT {size} FROM {_VISIBLE_TABLES} AND tablename ~ '^spamd_'")
        self._bulk_seconds = int(stored) // _BYTES_PER_SECOND
        if not stored:
            self._before_creating()
        migrate(self, self._steps)
        self._after_connecting()
        self._is_migrated = True
        return connection
