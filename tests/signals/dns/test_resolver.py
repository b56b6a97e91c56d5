import asyncio
import re
import subprocess
import sys
from pathlib import Path

import pytest

from spamd.signals.dns import checker as checker_module
from spamd.signals.dns import resolver, transport
from spamd.signals.dns.resolver import Resolver
from tests.harness.basics import free_port, require
from tests.harness.senders import INVOICE, STRANGER, check_with, supplier_zones


@pytest.fixture(autouse=True)
def quick_probes(monkeypatch, name_server):
    name_server.zones |= supplier_zones()
    for name in ("SUSPECT_SECONDS", "PROBE_PAUSE_SECONDS"):
        monkeypatch.setattr(resolver, name, 0.05)


async def until(condition):
    async with asyncio.timeout(10):
        while not condition():
            await asyncio.sleep(0.01)


def test_each_name_is_asked_for_once(make_checker, name_server):
    async def run():
        checker = make_checker()
        found = await asyncio.gather(*(check_with(checker, INVOICE, STRANGER) for _ in range(50)))
        found.append(await check_with(checker, INVOICE, STRANGER))
        checker.close()
        return {each.dmarc for each in found}

    assert asyncio.run(run()) == {"fail"}
    asked = [name for name in name_server.asked if not re.fullmatch(r"[0-9a-f]{20}\.net", name)]
    assert len(asked) == len(set(asked)) == 5


def test_messages_that_waited_together_go_on_one_at_a_time(make_checker):
    async def scan(checker):
        await check_with(checker, INVOICE)
        events.append("scored")
        asyncio.get_running_loop().call_soon(events.append, "turn")

    async def run():
        checker = make_checker()
        await asyncio.gather(*(scan(checker) for _ in range(20)))
        checker.close()

    events = []
    asyncio.run(run())
    assert events.count("scored") == 20 and "scored scored scored" not in " ".join(events)


INTERNET = (".example", ".arpa", ".net")
FAULTS = {
    "dead": {"hanging": ("",)},
    "slow": {"delay": 1.5},
    "cut off": {"hanging": INTERNET},
    "slow to fail": {"failing": INTERNET, "delay": 0.2},
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_nothing_waits_for_a_resolver_that_is_down_until_it_is_back(make_checker, name_server, fault):
    async def run():
        checker = make_checker()
        vars(name_server).update(fault)
        assert (await check_with(checker, INVOICE, STRANGER)).dmarc == ""
        assert "dead or slow" in checker.health().resolver_problem
        await check_with(checker, INVOICE, STRANGER, "a@new.example")
        assert "new.example" not in name_server.asked
        name_server.hanging, name_server.failing, name_server.delay = (), (), 0
        await until(lambda: not checker.health().problems())
        assert (await check_with(checker, INVOICE, STRANGER)).dmarc == "fail"
        checker.close()

    asyncio.run(run())


def test_a_closed_port_leaves_all_unknown(check):
    found = check(INVOICE, {"server": f"127.0.0.1:{free_port()}"}, client=STRANGER)
    assert (found.spf, found.dmarc, found.reverse_dns, found.helo_matches) == ("", "", "", None)


def test_a_sender_whose_names_hang_stops_no_other_checks(make_checker, name_server, monkeypatch):
    async def run():
        checker = make_checker()
        flood = (check_with(checker, INVOICE, STRANGER, f"a@{number}.hangs.example") for number in range(100))
        assert {each.spf for each in await asyncio.gather(*flood)} == {""}
        assert (await check_with(checker, INVOICE)).dmarc == "pass"
        assert (await check_with(checker, INVOICE, STRANGER, "a@last.hangs.example")).dmarc == "fail"
        checker.close()

    name_server.hanging = ("hangs.example",)
    monkeypatch.setattr(checker_module, "DEADLINE_SECONDS", 1)
    monkeypatch.setattr(transport, "CHANNEL_WAITING", 10)  # so that the flood is past the limit
    monkeypatch.setattr(transport, "MAX_CHANNELS", 4)
    asyncio.run(run())


def test_the_cache_keeps_to_its_size_and_to_each_ttl(monkeypatch):
    monkeypatch.setattr(resolver, "CACHE_BYTES", 5000)
    cache = resolver._Cache()
    for number in range(100):
        cache.put((f"{number}.example", "TXT"), ("x" * 1000,), 60)
    cache.put(("old.example", "A"), (), -1)
    assert [number for number in range(100) if cache.get((f"{number}.example", "TXT"))] == [97, 98, 99]
    assert cache.get(("old.example", "A")) is None


def test_a_port_is_kept_only_if_every_resolver_is_on_this_host(name_server):
    async def run():
        channel, reply = transport._Channel([name_server.address]), asyncio.Future()
        channel.send("supplier.example", "TXT", reply.set_result)
        assert (await reply).records and len(channel._sockets) == 1
        channel.close()

    asyncio.run(run())
    assert not transport._are_on_this_host(["127.0.0.1:53", "192.0.2.53:53"])


def test_the_stand_in_gets_what_would_go_to_the_systems_resolver(stand_in_resolver):
    async def run():
        system = Resolver(())
        await system.lookup("forgotten.example", "A")
        system.close()

    asyncio.run(run())
    assert "forgotten.example" in stand_in_resolver.asked
    stand_in_resolver.asked.clear()


IN_ITS_OWN_NETWORK = """
import asyncio, fcntl, socket, struct
from spamd.signals.dns.resolver import Resolver
from tests.harness.dns import NameServer

fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
NameServer({"mail.supplier.example": {"A": ["192.0.2.10"]}}, 5353)
async def run():
    system = Resolver(())
    print(await system.lookup("mail.supplier.example", "A"), await system.lookup("mail", "A"))
    system.close()
asyncio.run(run())
"""


def test_without_servers_resolv_conf_names_them_and_its_search_list_is_not_used(monkeypatch, tmp_path):
    unshare, path = require("unshare", "util-linux", root=True), tmp_path / "resolv.conf"
    path.write_text("search supplier.example\nnameserver 127.0.0.2\nnameserver 127.0.0.1:5353\n")
    monkeypatch.delenv("SPAMD_DNS_SERVERS")
    script = 'mount --bind "$0" /etc/resolv.conf && exec "$@"'
    command = [unshare, "--mount", "--net", "sh", "-c", script, path, sys.executable, "-c", IN_ITS_OWN_NETWORK]
    assert subprocess.check_output(command, text=True, cwd=Path(__file__).parents[3]) == "('192.0.2.10',) ()\n"
