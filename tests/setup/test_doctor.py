import json
import os
import time
from pathlib import Path

import pytest

from spamd.cli.main import main
from spamd.monitoring.status import DAY
from spamd.setup.doctor.state import readiness
from tests.harness.basics import require
from tests.harness.dovecot import VMAIL
from tests.harness.postfix import FIRST_RECIPES, RECIPES
from tests.postfix.mail import SPAM


@pytest.fixture
def doctor(root, capsys):
    def doctor(spamd, postfix=None, *words):
        """The exit status, and what is not in order, by check."""
        places = ["--root", str(root), *(["--postfix-dir", str(postfix.config)] if postfix else [])]
        status = main(["doctor", "--json", "--config", str(spamd.config), *places, *words])
        report = json.loads(capsys.readouterr().out)
        assert report["ok"] == (status == 0)
        assert all(each["fix"] for each in report["checks"] if each["result"] != "ok")
        failures = [each for each in report["checks"] if each["result"] == "failed"]
        return status, {each["check"]: each["detail"] for each in failures}

    return doctor


@pytest.fixture
def start(make_filter, make_postfix, sink):
    def start(mode="after-queue", **main):
        spamd = make_filter().in_mode(mode).train().start()
        return spamd, make_postfix(spamd, f"smtp:[127.0.0.1]:{sink.port}", mode, **main)

    return start


@pytest.mark.parametrize("mode", ["after-queue", "before-queue", "milter"])
def test_a_sound_site_passes_and_gets_mail_only_when_asked(doctor, start, sink, mode):
    spamd, postfix = start(mode)
    assert doctor(spamd, postfix) == (0, {})
    assert (sink.messages, postfix.queued()) == ([], [])
    assert doctor(spamd, postfix, "--send", "reader@example.org") == (0, {})
    assert [(each.recipients, each.flagged) for each in sink.wait_for()] == [(["reader@example.org"], True)]
    with spamd.store() as store:
        assert sum(store.log.counts().values()) == 60


def checks(spamd, postfix, root, *words):
    printed = spamd.run("doctor", "--json", "--root", root, "--postfix-dir", postfix.config, *words, status=None)
    return {each["check"]: each for each in json.loads(printed.stdout)["checks"]}


@pytest.mark.parametrize(("shadow", "folder"), [(False, "Junk"), (True, "the inbox")])
def test_doctor_says_where_its_test_mail_will_be(make_filter, make_postfix, sink, root, shadow, folder):
    spamd = make_filter().configure(shadow=shadow).start()
    postfix = make_postfix(spamd, f"smtp:[127.0.0.1]:{sink.port}")
    found = checks(spamd, postfix, root, "--send", "reader@example.org")
    assert f"look for it in {folder}" in found["test mail"]["detail"]
    assert [each.flagged for each in sink.wait_for()] == [not shadow]


def test_a_site_that_delivers_past_dovecot_is_sent_to_the_recipe(start, root, tmp_path):
    spamd, postfix = start()
    fix = checks(spamd.configure(reports={"spool": str(tmp_path)}), postfix, root)["filing"]["fix"]
    _, heading, _ = fix.split("'")
    assert f"# {heading}\n" in (Path(__file__).parents[2] / fix.split()[-1]).read_text()


def test_wrong_settings_are_a_finding(doctor, spamd):
    status, failures = doctor(spamd.configure(wrokers=2))
    assert status == 1
    assert "wrokers is not a setting; did you mean workers?" in failures["settings"]


def test_a_site_where_nothing_runs_names_each_address_and_creates_nothing(doctor, make_filter):
    spamd = make_filter(reports={"spool": "absent"})
    _, failures = doctor(spamd)
    assert f"127.0.0.1:{spamd.port} does not answer" in failures["daemon"]
    assert f"127.0.0.1:{spamd.next_hop_port} does not answer" in failures["next hop"]
    assert str(spamd.state) in failures["permissions"]
    assert str(spamd.folder / "absent") in failures["feedback"]
    assert not spamd.state.exists()


def test_a_next_hop_without_xforward_fails_and_a_cold_start_does_not(doctor, spamd, sink):
    sink.extensions = ("PIPELINING",)
    _, failures = doctor(spamd.start())
    assert set(failures) == {"next hop"}
    assert "does not offer XFORWARD" in failures["next hop"]
    assert (
        "needs 20 more spam and 20 more ham; until then" in spamd.run("doctor", "--root", spamd.folder, status=1).stdout
    )


def test_addresses_that_spam_cannot_be_diverted_to_fail(doctor, start):
    maps = {
        "virtual_alias_maps": "inline:{ {alias@example.org = junk@example.org}, self@example.org=self@example.org }",
        "relay_recipient_maps": "inline:{junk@example.org=yes}",
    }
    spamd, postfix = start(recipes=FIRST_RECIPES, recipient_delimiter="", **maps)

    def divert(address):
        return doctor(spamd.configure(actions={"divert_at": 5, "divert_to": address}), postfix)[1]

    assert "is a virtual alias of junk@example.org" in divert("alias@example.org")["divert"]
    assert "User unknown" in divert("gone@example.org")["divert"]
    assert "User unknown" in divert("self@example.org")["divert"]
    assert divert("junk@example.org") == {}
    spamd.configure(actions={"plus_address_at": 5, "plus_domains": ["example.org"]})
    assert "cannot reach a plus-address" in doctor(spamd, postfix)[1]["delimiter"]


def test_a_loop_a_low_size_limit_and_the_wrong_mode_fail(doctor, start):
    spamd, postfix = start()
    spamd.configure(limits={"message_bytes": 5000}, smtp={"mode": "before-queue"})
    option = f"127.0.0.1:{spamd.next_hop_port}/inet/content_filter=spamd-filter:[127.0.0.1]:{spamd.port}"
    postfix.run("postconf", "-P", option)
    _, failures = doctor(spamd, postfix)
    assert "so mail returns to spamd" in failures["loop"]
    assert "Postfix accepts 10240000 bytes, and spamd only 5000" in failures["size limits"]
    assert "postfix" in failures


def test_without_spamc_listen_the_socket_is_looked_for_where_the_unit_puts_it(doctor, spamd, root):
    for folder in ("etc/systemd/system", "run/spamd-filter"):
        (root / folder).mkdir(parents=True)
    (root / "etc/systemd/system/spamd-filter.service").touch()
    spamd.start(env=os.environ | {"RUNTIME_DIRECTORY": str(root / "run/spamd-filter")})
    assert "spamc" not in doctor(spamd)[1]


def test_settings_that_the_daemon_cannot_read_fail(doctor, spamd):
    require("chown", "coreutils", root=True)
    spamd.state.mkdir(0o700)
    os.chown(spamd.state, VMAIL, VMAIL)
    spamd.config.chmod(0o600)
    assert f"cannot read {spamd.config}" in doctor(spamd)[1]["permissions"]
    os.chown(spamd.config, VMAIL, 0)
    assert "permissions" not in doctor(spamd)[1]


def test_maildirs_that_nothing_would_read_fail(doctor, spamd, root):
    def feedback(pattern):
        return doctor(spamd.configure(reports={"maildirs": [f"{root}/{pattern}"]}))[1].get("maildirs", "")

    assert "must hold {user} once" in feedback("home")
    assert "no Maildir matches" in feedback("home/{user}/Maildir")
    (root / "home/ann/Maildir").mkdir(parents=True)
    assert feedback("home/{user}/Maildir") == ""


def test_maildirs_without_their_timer_fail(doctor, spamd, root):
    require("systemctl", "systemd")
    spamd.configure(reports={"maildirs": [f"{root}/{{user}}"]})
    (root / "etc/systemd/system").mkdir(parents=True)
    (root / "etc/systemd/system/spamd-filter.service").touch()
    assert "spamd-filter-train.timer" in doctor(spamd)[1]["systemd"]


def test_a_report_address_that_postfix_does_not_route_to_spamd_fails(doctor, make_filter, make_postfix, sink):
    spamd = make_filter(reports={"spam_addresses": ["spam@example.org"]}).train().start()
    master = (RECIPES / "report-addresses.master.cf").read_text()
    routes = "inline:{spam@example.org=spamd-report:}"
    postfix = make_postfix(spamd, f"smtp:[127.0.0.1]:{sink.port}", master=master, transport_maps=routes)
    assert doctor(spamd, postfix) == (0, {})
    spamd.configure(reports={"ham_addresses": ["ham@example.org"]})
    assert "ham@example.org" in doctor(spamd, postfix)[1]["feedback"]


@pytest.mark.parametrize(("days", "warnings"), [(2, []), (4, ["the last report came 4 days ago"])])
def test_reports_that_have_stopped_are_a_warning(spamd, days, warnings):
    with spamd.train().store() as store:
        spamd.feedback(store).teach([spamd.feedback(store).lesson(SPAM, True, "imap", "ann", time.time() - days * DAY)])
    assert [each.detail for each in readiness(spamd.loaded) if each.result == "warning"] == warnings
