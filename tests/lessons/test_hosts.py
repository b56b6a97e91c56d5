"""Daemons that share one log in PostgreSQL."""

import psycopg
import pytest

from spamd.demo.samples import PILLS, SEMINARS
from tests.harness.basics import wait_until


def is_flagged(spamd, sink, raw):
    spamd.send(raw)
    return sink.messages[-1].flagged


def test_a_site_moves_to_postgresql_and_its_hosts_ride_out_an_outage(postgresql, make_filter, sink):
    url, missed = postgresql.new_database(), SEMINARS.message(1)
    first, second = make_filter(sink.port).train(), make_filter(sink.port, database=url)
    before = first.json("check", stdin=missed)
    assert "Copied 60 lessons" in first.configure(database=url).run("migrate").stdout
    first.start(), second.start()
    assert first.json("check", stdin=missed) == second.json("check", stdin=missed) == before

    postgresql.stop()
    try:
        assert first.json("learn", "spam", stdin=missed)[0]["waiting"] == 1
        assert is_flagged(first, sink, PILLS.message(100))
        second.stop()
        assert is_flagged(second.start(), sink, PILLS.message(100))
        status = first.run("status", status=2)
    finally:
        postgresql.start()
    wait_until(lambda: is_flagged(second, sink, missed) and is_flagged(first, sink, missed))
    assert first.json("check", stdin=missed) == second.json("check", stdin=missed)
    assert "cannot use PostgreSQL database" in second.log
    assert "top-secret" not in first.log + second.log + status.stdout + status.stderr


def test_a_newer_format_in_postgresql_is_refused(postgresql, make_filter):
    spamd = make_filter(database=postgresql.new_database())
    spamd.run("status")
    with psycopg.connect(spamd.settings["database"]) as connection:
        connection.execute("UPDATE spamd_format SET version = 99")
    assert "has format 99, from a newer spamd" in spamd.run("serve", status=2).stderr


@pytest.mark.parametrize("password", ["top@secret", "top/secret", "top%secret"])
def test_a_mistyped_address_does_not_show_its_password(make_filter, password):
    result = make_filter(database=f"postgresql://spamd:{password}@127.0.0.1:1/spamd").run("status", status=2)
    assert "percent-encode" in result.stderr
    assert "secret" not in result.stdout + result.stderr
