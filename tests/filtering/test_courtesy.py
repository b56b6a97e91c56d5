import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from spamd.filtering import courtesy
from spamd.filtering.activity import Activity


@pytest.mark.parametrize(("daemons_seconds", "rests"), [(0.01, []), (0.5, [courtesy.REST_SECONDS])])
def test_bulk_work_rests_only_while_the_daemon_is_busy(tmp_path, monkeypatch, daemons_seconds, rests):
    taken = []
    monkeypatch.setattr(
        courtesy, "time", SimpleNamespace(monotonic=iter([0, 1]).__next__, sleep=taken.append, time=time.time)
    )
    with closing(Activity(tmp_path / "activity")) as activity:
        activity.add({"microseconds": 10**9})
        with closing(courtesy.Courtesy(tmp_path / "activity")) as work:
            activity.add({"microseconds": int(daemons_seconds * 1e6)})
            work.rest_if_busy()
    assert taken == rests
