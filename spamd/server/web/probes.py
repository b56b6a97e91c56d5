"""Finds out whether mail is being filtered, by trying each step that a message takes. The lesson log is not one."""

import asyncio
from typing import Literal

from msgspec import Struct

from spamd.filtering.site import Site
from spamd.filtering.verdict import COLD_START
from spamd.server.next_hop import NextHop, RelayError
from spamd.server.stamps import host_name
from spamd.settings.schema import Settings
from spamd.settings.values import Endpoint

_PATIENCE_SECONDS = 3
_MESSAGE = b"Subject: Health check\r\n\r\nCan this be scored?\r\n"


class Health(Struct, frozen=True):
    state: Literal["filtering", "shadow", "cold-start", "failing"]
    # In fixed words, since they are shown without a login.
    problems: list[str]


def check_health(site: Site) -> Health:
    problems = asyncio.run(_smtp_problems(site.settings))
    try:
        basis = site.judge(_MESSAGE).verdict.basis
    except Exception:  # as in a worker, where any failure leaves the message unscored
        return Health("failing", [*problems, "messages cannot be scored, so they pass unscored"])
    if problems:
        return Health("failing", problems)
    return Health("cold-start" if basis == COLD_START else "shadow" if site.settings.shadow else "filtering", [])


async def _smtp_problems(settings: Settings) -> list[str]:
    worker, next_hop = await asyncio.gather(_refusal(settings.smtp.listen), _refusal(settings.smtp.next_hop))
    problems = []
    if worker and "smtp.clients" not in worker:  # it takes a live worker to say that this host is not a client
        problems.append("no worker takes mail on smtp.listen")
    if next_hop:
        problems.append("smtp.next_hop does not answer, so mail is deferred")
    return problems


async def _refusal(address: Endpoint) -> str:
    try:
        (await NextHop(address, host_name(), _PATIENCE_SECONDS).connect()).quit()
    except RelayError as error:
        return str(error)
    return ""
