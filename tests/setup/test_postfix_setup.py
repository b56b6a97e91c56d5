"""`spamd setup postfix` on a running Postfix."""

import json
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from spamd.errors import SpamdError
from spamd.mail.envelope import Envelope, Mailbox
from spamd.quarantine.store import Quarantine
from spamd.settings.file import load_settings
from spamd.settings.values import Endpoint
from spamd.setup.postfix import instance, plans, wiring
from spamd.setup.postfix.instance import Postfix
from tests.harness.basics import free_port, is_listening, wait_until
from tests.harness.postfix import FIRST_RECIPES
from tests.harness.sink import Sink
from tests.postfix.mail import SPAM, letter


@pytest.fixture
def start(make_filter, make_postfix, sink, root):
    def start(**main):
        spamd = make_filter()
        postfix = make_postfix(spamd, f"smtp:[127.0.0.1]:{sink.port}", None, **main)
        master_cf = postfix.config / "master.cf"

        def setup(*words, status=0):
            places = ("--root", root, "--postfix-dir", postfix.config, "--service", f"127.0.0.1:{postfix.port}")
            return spamd.run("setup", "postfix", *places, *words, status=status)

        return SimpleNamespace(
            spamd=spamd, postfix=postfix, setup=setup, master_cf=master_cf, original=master_cf.read_text()
        )

    return start


def queue(postfix):
    return {entry["queue_id"]: entry["queue_name"] for entry in map(json.loads, postfix.queued())}


def deferred(postfix, raw, to="reader@example.org"):
    """Sends a message that cannot be delivered now, and returns its queue id."""
    known = queue(postfix)
    postfix.send(raw, to)
    return wait_until(lambda: [key for key, name in queue(postfix).items() if name == "deferred" and key not in known])[
        0
    ]


def test_apply_filters_mail_can_be_repeated_and_undo_restores_every_byte(start, sink):
    site = start()
    site.spamd.start()
    assert f"-o content_filter=spamd-filter:[127.0.0.1]:{site.spamd.port}\n" in site.setup().stdout
    assert site.master_cf.read_text() == site.original

    first = site.setup("--apply")
    assert "\n+spamd-filter unix" in first.stdout
    assert first.stderr == ""
    site.postfix.send(SPAM)
    assert sink.wait_for(1)[0].flagged
    assert site.setup("--apply").stdout == "The files need no change.\n"
    assert [path.read_text() for path in site.postfix.config.glob("master.cf.*")] == [site.original]

    site.setup("--undo")
    assert site.master_cf.read_text() == site.original
    site.postfix.send(SPAM)
    assert not sink.wait_for(2)[1].flagged
    assert site.setup("--undo").stdout == "The files need no change.\n"


def test_undo_requeues_waiting_mail_and_held_mail_stays_held_but_is_not_stranded(start, sink):
    site = start(virtual_alias_maps="inline:{ {reader@example.org = reader@example.org, ann@example.org} }")
    assert "spamd is not running" in site.setup("--apply").stderr
    waiting, held = deferred(site.postfix, letter(b"waiting\r\n")), deferred(site.postfix, letter(b"held\r\n"))
    site.postfix.run("postsuper", "-h", held)

    said = site.setup("--undo").stdout
    assert f"Requeued the mail that was waiting for spamd: {waiting}.\n" in said
    assert f"{held} (hold)" in said
    site.postfix.send(letter(b"new\r\n"))
    wait_until(lambda: len(sink.messages) == 2 and queue(site.postfix) == {held: "hold"}, lambda: site.postfix.log)

    site.postfix.run("postsuper", "-H", held)
    site.postfix.flush()
    wait_until(lambda: not queue(site.postfix), lambda: site.postfix.log)
    assert sorted(each.data.split()[-1] for each in sink.wait_for(3)) == [b"held", b"new", b"waiting"]
    assert {tuple(sorted(each.recipients)) for each in sink.messages} == {("ann@example.org", "reader@example.org")}
    site.setup("--undo")
    assert site.master_cf.read_text() == site.original


def test_mail_that_has_left_the_queue_is_not_looked_for_message_by_message(start, monkeypatch):
    site = start()
    site.setup("--apply")
    *gone, staying = (deferred(site.postfix, letter(b"waiting\r\n")) for _ in range(4))
    postfix = Postfix(site.postfix.config)
    listed = sorted(postfix.queue(), key=lambda message: message.id == staying)
    for each in gone:
        site.postfix.run("postsuper", "-d", each)
    asked, attempt = [], instance.attempt
    monkeypatch.setattr(instance, "attempt", lambda *words: asked.append(words[-1]) or attempt(*words))

    assert [each.id for each in postfix.bound_for(wiring.is_spamd_transport, listed)] == [staying]
    assert asked == [listed[0].id, staying]  # postcat sleeps for a second on each that it misses


def test_mail_that_is_being_received_during_undo_is_not_stranded(start, sink, monkeypatch):
    site = start()
    site.setup("--apply")
    monkeypatch.setattr(plans, "_CLIENT_SECONDS", 0.5)
    clients = []

    class LastMomentClient(Postfix):
        def run(self, program, *words):
            if words == ("reload",) and not clients:
                # The first client takes any idle server, so that the second gets a new one.
                with site.postfix.client():
                    clients.append(stack.enter_context(site.postfix.client()))
            return super().run(program, *words)

    with ExitStack() as stack:
        assert "A client is still sending" in list(plans.undo(LastMomentClient(site.postfix.config)).carry_out())[-1]
        assert "A client is still sending" in list(plans.undo(Postfix(site.postfix.config)).carry_out())[-1]
        clients[0].sendmail("sender@example.net", "reader@example.org", letter())
    assert sink.wait_for()[0].recipients == ["reader@example.org"]


def test_after_a_change_of_ports_and_mode_old_and_new_mail_is_filtered(start, sink):
    site = start()
    site.setup("--apply")
    deferred(site.postfix, SPAM)
    smtp = {"listen": f"127.0.0.1:{free_port()}", "next_hop": f"127.0.0.1:{free_port()}", "mode": "before-queue"}
    site.spamd.configure(smtp=smtp).start()
    site.setup("--apply")
    site.postfix.flush()
    site.postfix.send(SPAM)
    assert [each.flagged for each in sink.wait_for(2)] == [True, True]
    site.setup("--apply")
    assert "spamd-filter:" not in site.master_cf.read_text()
    assert "smtp_fallback_relay" not in site.master_cf.read_text()
    assert f":{site.spamd.next_hop_port}" not in site.master_cf.read_text()
    site.setup("--undo")
    assert site.master_cf.read_text() == site.original


@pytest.mark.parametrize(
    ("mode", "name", "value"),
    [
        ("after-queue", "content_filter", "smtp:[127.0.0.1]:{}"),
        ("before-queue", "content_filter", "smtp:[127.0.0.1]:{}"),
        ("before-queue", "smtpd_proxy_filter", "127.0.0.1:{}"),
    ],
)
def test_an_existing_filter_is_kept_and_gets_the_mail_after_spamd(start, sink, request, mode, name, value):
    other = Sink().start()
    request.addfinalizer(other.stop)
    site = start(**{name: value.format(other.port)})
    site.spamd.configure(smtp={"mode": mode}).start()
    assert "--chain" in site.setup("--apply", status=2).stderr
    assert site.master_cf.read_text() == site.original
    site.setup("--apply", "--chain")
    site.postfix.send(SPAM)
    assert [each.flagged for each in other.wait_for()] == [True]
    assert sink.messages == []


def test_mail_that_comes_through_postscreen_is_filtered(make_filter, make_postfix, sink, root):
    spamd, port = make_filter().start(), free_port()
    master = f"127.0.0.1:{port} inet n - n - 1 postscreen\nsmtpd pass - - n - - smtpd"
    postfix = make_postfix(spamd, f"smtp:[127.0.0.1]:{sink.port}", None, master, mynetworks="127.0.0.1")
    places = ("--root", root, "--postfix-dir", postfix.config)
    spamd.run("setup", "postfix", "--apply", "--service", f"127.0.0.1:{port}", *places)
    spamd.run("doctor", "--send", "reader@example.org", *places, status=None)
    assert sink.wait_for()[0].flagged


def test_a_change_that_postfix_does_not_take_is_rolled_back_and_strands_no_mail(start, sink, monkeypatch):
    site = start()
    smtp = load_settings(site.spamd.config).smtp
    plan = plans.apply(Postfix(site.postfix.config), smtp, [f"127.0.0.1:{site.postfix.port}"], chain=False)

    def mail_arrives_and_the_return_service_fails(address):
        site.postfix.send(letter(b"during\r\n"))
        wait_until(lambda: sink.messages and not queue(site.postfix), lambda: site.postfix.log)
        raise SpamdError(f"{address} does not answer")

    monkeypatch.setattr(plans, "_await_return_service", mail_arrives_and_the_return_service_fails)
    with pytest.raises(SpamdError, match=r"does not answer. The files are as they were"):
        list(plan.carry_out())
    assert site.master_cf.read_text() == site.original
    assert not is_listening(smtp.next_hop.port)
    site.postfix.send(letter(b"after\r\n"))
    assert [each.data.split()[-1] for each in sink.wait_for(2)] == [b"during", b"after"]


def test_a_return_service_that_never_answers_is_named(monkeypatch):
    monkeypatch.setattr(plans, "_RELOAD_SECONDS", 0)
    port = free_port()
    with pytest.raises(SpamdError, match=rf"after the reload 127.0.0.1:{port} does not answer"):
        plans._await_return_service(Endpoint("127.0.0.1", port))


def test_a_change_of_ports_that_was_cut_short_can_be_finished_and_undone(start, sink):
    site = start()
    site.setup("--apply")
    site.spamd.configure(smtp={"next_hop": f"127.0.0.1:{free_port()}"}).start()
    smtp = load_settings(site.spamd.config).smtp
    next(plans.apply(Postfix(site.postfix.config), smtp, [], chain=False).carry_out())
    assert all(map(is_listening, {site.spamd.next_hop_port, smtp.next_hop.port}))
    site.setup("--apply")
    site.postfix.send(SPAM)
    assert sink.wait_for()[0].flagged
    site.setup("--undo")
    assert site.master_cf.read_text() == site.original


def test_mail_config_names_the_postfix_and_a_stopped_one_is_not_started(start, root, monkeypatch):
    site = start()
    site.postfix.halt()
    monkeypatch.setenv("MAIL_CONFIG", str(site.postfix.config))
    result = site.spamd.run(
        "setup", "postfix", "--apply", "--root", root, "--service", f"127.0.0.1:{site.postfix.port}"
    )
    assert "Postfix is not running" in result.stdout
    assert "content_filter=spamd-filter:" in site.master_cf.read_text()


def test_undo_warns_of_quarantined_mail_and_works_with_broken_settings(start):
    site = start()
    site.setup("--apply")
    Quarantine(site.spamd.state / "quarantine").add(Envelope(Mailbox(""), (Mailbox("ann@example.org"),)), 9, [SPAM])
    assert "messages in the quarantine: 1" in site.setup("--undo").stderr
    site.setup("--apply")
    site.spamd.configure(wrokers=2)
    site.setup("--undo")
    assert site.master_cf.read_text() == site.original


def test_one_command_changes_the_mode_and_no_mail_is_lost_or_expanded_twice(start, sink, root):
    site = start(virtual_alias_maps="inline:{ {reader@example.org = reader@example.org, ann@example.org} }")
    assert "needs milter.listen" in site.setup("--apply", "--mode", "milter", status=2).stderr
    site.spamd.in_mode("milter").train()
    site.setup("--apply")
    deferred(site.postfix, SPAM)
    site.spamd.start()
    assert "still remembers the old filter" in site.setup("--apply", "--mode", "milter").stdout
    site.postfix.flush()
    sink.wait_for(1)
    for mode in ("milter", "before-queue", "after-queue"):
        site.setup("--apply", "--mode", mode)
        site.postfix.send(SPAM)
        wait_until(lambda: not queue(site.postfix))
        if mode != "after-queue":
            checks = site.spamd.json("doctor", "--root", root, "--postfix-dir", site.postfix.config)[0]["checks"]
            assert [each for each in checks if each["result"] == "failed"] == []
            assert any(each["detail"].endswith(f"goes through spamd, {mode}") for each in checks)
    copies = [(each.flagged, sorted(each.recipients)) for each in sink.messages]
    assert copies == [(True, ["ann@example.org", "reader@example.org"])] * 4
    site.setup("--apply", "--mode", "milter")
    site.setup("--undo")
    assert site.master_cf.read_text() == site.original


def test_the_first_recipe_passes_doctor_and_its_update_expands_no_alias_twice(make_filter, make_postfix, sink, root):
    spamd = make_filter().train()
    aliases = "inline:{info@example.org=ann@example.org, {ann@example.org=ann@example.org,archive@example.org}}"
    postfix = make_postfix(spamd, f"smtp:[127.0.0.1]:{sink.port}", recipes=FIRST_RECIPES, virtual_alias_maps=aliases)
    places = ("--root", root, "--postfix-dir", postfix.config)
    deferred_id = deferred(postfix, letter(), "info@example.org")
    assert deferred_id in spamd.run("setup", "postfix", "--apply", *places, status=2).stderr
    assert "has an earlier recipe" in spamd.start().run("doctor", *places).stdout
    spamd.run("setup", "postfix", "--apply", *places)
    postfix.send(letter(), "info@example.org")
    assert [each.recipients for each in sink.wait_for(2)] == [["ann@example.org", "archive@example.org"]] * 2
    assert "to=<info@example.org>" in spamd.log
    assert "earlier recipe" not in spamd.run("doctor", *places).stdout


def test_mail_that_a_filter_action_takes_past_spamd_still_has_its_aliases_expanded(
    make_filter, make_postfix, sink, root
):
    spamd, deliver = make_filter(), f"smtp:[127.0.0.1]:{sink.port}"
    main = {
        "virtual_alias_maps": "inline:{info@example.org=ann@example.org}",
        "header_checks": "regexp:$config_directory/checks",
    }
    postfix = make_postfix(spamd, deliver, None, files={"checks": f"/^Subject: Plans/ FILTER {deliver}\n"}, **main)
    before, places = (postfix.config / "master.cf").read_text(), ("--root", root, "--postfix-dir", postfix.config)
    for _ in range(2):
        spamd.run("setup", "postfix", "--apply", "--service", f"127.0.0.1:{postfix.port}", *places)
    postfix.send(letter(), "info@example.org")
    assert sink.wait_for(1)[0].recipients == ["ann@example.org"]
    spamd.run("setup", "postfix", "--undo", *places)
    assert (postfix.config / "master.cf").read_text() == before


def test_postfixs_domains_are_offered_until_the_site_names_its_own(start, tmp_path):
    (tmp_path / "domains").write_text("# hosted\nshop.example OK\nann@shop.example ann\n")
    site = start(
        mydestination="localhost, localhost.localdomain, Mail.example",
        virtual_alias_domains=f"texthash:{tmp_path}/domains",
    )
    assert "site:\n  domains: [mail.example, shop.example]\n" in site.setup().stdout
    site.spamd.configure(site={"domains": ["shop.example"]})
    assert "site:" not in site.setup().stdout
