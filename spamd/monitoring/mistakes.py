"""Counts the reports that correct a verdict. One that only confirms it is no sign of a mistake."""

from collections import Counter
from contextlib import closing

from spamd.lessons.lesson import Record
from spamd.lessons.store import Store
from spamd.monitoring.history import History
from spamd.monitoring.history_rows import HistoryRow


def corrections(store: Store, since: float) -> list[Record]:
    """The latest report of each user on each message, unless the history shows that they got it as they say."""
    latest = {(record.key, record.user): record for record in store.log.reports(since)}
    with closing(History(store.state.history)) as history:
        rows = history.about(list({key for key, _ in latest})) if latest else {}
    return [record for record in latest.values() if not _confirms(record, rows.get(record.key, []))]


def count_messages(records: list[Record], since: float) -> Counter[bool]:
    """By whether they are spam. Traffic counts a message once, so its reports do too."""
    return Counter(spam for _, spam in {(record.key, record.spam) for record in records if record.time >= since})


def _confirms(record: Record, rows: list[HistoryRow]) -> bool:
    judged = [row for row in rows if not row.reply and row.time <= record.time]
    login = record.user.partition("@")[0]
    own = [row for row in judged if any(each.lower().partition("@")[0] == login for each in row.recipients)]
    return bool(judged) and all(row.verdict.spam == record.spam for row in own or judged)
