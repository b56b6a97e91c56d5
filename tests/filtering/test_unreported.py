import time
from contextlib import closing

import pytest
from msgspec.structs import replace

from spamd.demo.samples import PILLS, SEMINARS, WORK
from spamd.filtering import unreported
from spamd.filtering.unreported import Sampler, Unreported, why_paused

DAY = 86400


@pytest.fixture
def site(spamd):
    with spamd.configure(lists={"allow_unauthenticated": ["work.example"]}).train().site() as opened:
        yield opened


def test_only_mail_that_the_model_itself_passed_is_a_candidate(site, make_filter):
    def picked(raw, site=site, **changes):
        return Sampler().pick(site.judge(raw), replace(site.settings, **changes)) is not None

    assert picked(SEMINARS.message(1))
    assert not picked(SEMINARS.message(1), shadow=True)
    assert not picked(PILLS.message(100))
    assert not picked(WORK.message(100))
    with make_filter().site() as cold:
        cold.apply_capacity()
        cold.writer.wait()
        assert not picked(SEMINARS.message(1), cold)


def test_heavy_traffic_is_sampled_and_what_waits_is_capped(site, monkeypatch):
    sampler, judgement = Sampler(), site.judge(SEMINARS.message(1))
    picks = [pick for _ in range(3000) if (pick := sampler.pick(judgement, site.settings))]
    assert 400 < len(picks) < 600
    monkeypatch.setattr(unreported, "MAX_WAITING", 7)
    with closing(Unreported(site.state.unreported)) as waiting:
        waiting.hold([replace(pick, key=b"%d" % number) for number, pick in enumerate(picks)])
        assert len(waiting) == 7


@pytest.mark.parametrize(
    ("delivered", "reported", "settled", "learnt", "paused"),
    [(2, 1, 0, 0, ""), (4, 1, 1, 1, ""), (4, 9, 1, 0, "no report has come for 9 days")],
)
def test_silence_means_ham_only_after_the_delay_and_while_reports_come(
    site, delivered, reported, settled, learnt, paused
):
    now = time.time()
    site.log.append([site.feedback.lesson(PILLS.message(100), True, "imap", made_at=now - reported * DAY)])
    site.writer.wait()
    candidate = Sampler().pick(site.judge(SEMINARS.message(1)), site.settings)
    with closing(Unreported(site.state.unreported)) as waiting:
        waiting.hold([replace(candidate, time=now - delivered * DAY)])
        assert waiting.settle(site.log, site.model(), site.settings) == settled
    assert site.log.counts().get(("guess", False), 0) == learnt
    assert why_paused(site.log.last_report_time(), site.model(), site.settings).partition(";")[0] == paused
