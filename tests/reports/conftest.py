import pytest

from spamd.lessons.lesson import IMPORT, Selection
from tests.harness.dovecot import Dovecot


@pytest.fixture
def make_dovecot():
    made = []

    def make(*arguments, **options):
        made.append(Dovecot(*arguments, **options))
        return made[-1].start()

    yield make
    for each in made:
        log = each.log
        each.stop()
        assert "Error" not in log, log


@pytest.fixture
def taught():
    """Lists an installation's reports, the oldest first, as (label, source, user, key)."""

    def reports(spamd):
        with spamd.site() as site:
            records = [each for each in reversed(site.log.records(Selection(), 10_000)) if each.source != IMPORT]
        return [("spam" if each.spam else "ham", each.source, each.user, each.key) for each in records]

    return reports
