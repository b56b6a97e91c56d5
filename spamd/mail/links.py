"""Finds the target of a link that a mail gateway or a redirector has wrapped. No input makes it fail."""

import re
from collections.abc import Callable
from urllib.parse import quote, unquote

from spamd.loops.html import links_to
from spamd.mail.decoding import decode_transfer

MAX_URL_LENGTH = 8 << 10
MAX_WRAPPERS = 5
# In one text. Those after them stay wrapped.
MAX_LINKS = 200

_MAX_STARS = 100
_URL = re.compile(r"https?://([a-z0-9.-]++)(?::443)?([/?].*)", re.IGNORECASE | re.DOTALL)
_TARGET = re.compile(r"(?:https?|ftp)://", re.IGNORECASE)
_BASE64_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"


def unwrap(url: str) -> str:
    """The address that a click leads to. Any other link comes back as it is."""
    for _ in range(MAX_WRAPPERS):
        parts = _URL.match(url[:MAX_URL_LENGTH])
        host = f".{parts[1].lower()}" if parts else ""
        decode = next((decode for domain, decode in _WRAPPERS.items() if host.endswith(f".{domain}")), None)
        target = decode(parts[2].replace("&amp;", "&")) if parts and decode else ""
        if not _TARGET.match(target):
            break
        url = re.sub(r"""[\s"'<>]""", lambda unsafe: quote(unsafe[0]), target)
    return url


def unwrap_all(text: str) -> str:
    """Unwraps each link in a text or a tag."""
    return _WRAPPED.sub(lambda link: unwrap(link[0]), text, MAX_LINKS) if links_to(text, _DOMAINS) else text


def unwrap_each(tags: list[str]) -> list[str]:
    return list(map(unwrap_all, tags)) if links_to(" ".join(tags), _DOMAINS) else tags


def _parameter(rest: str, name: str) -> str:
    found = re.search(rf"[?&]{name}=([^&#]*)", rest)
    return unquote(found[1]) if found else ""


def _query(name: str, path: str = "") -> Callable[[str], str]:
    return lambda rest: _parameter(rest, name) if rest.startswith(path) else ""


def _from_base64(text: str) -> str:
    return decode_transfer(text.replace("-", "+").replace("_", "/").encode(errors="replace"), b"base64").decode(
        errors="replace"
    )


def _proofpoint(rest: str) -> str:
    if rest.startswith("/v2/"):
        return unquote(_parameter(rest, "u").replace("-", "%").replace("_", "/"))
    if not rest.startswith("/v3/__"):
        return _parameter(rest, "u")
    # Version 3 moves some characters to the end, in base64. `*` stands for one, and `**` and a digit for a run.
    target, _, moved = rest.removeprefix("/v3/__").partition("__;")
    characters = iter(_from_base64(moved.partition("!")[0]))

    def restored(stars: re.Match[str]) -> str:
        return "".join(next(characters, "") for _ in range(_BASE64_DIGITS.index(stars[1]) + 2 if stars[1] else 1))

    return re.sub(r"^(\w+:/)(?!/)", r"\1/", re.sub(r"\*(?:\*([A-Za-z0-9_-]))?", restored, target, count=_MAX_STARS))


# By domain: from the rest of the link, each gives the target.
_WRAPPERS: dict[str, Callable[[str], str]] = {
    "safelinks.protection.outlook.com": _query("url"),
    "safelinks.protection.office365.us": _query("url"),
    "safelinks.protection.partner.outlook.cn": _query("url"),
    "urldefense.com": _proofpoint,
    "urldefense.us": _proofpoint,
    "urldefense.proofpoint.com": _proofpoint,
    "linkprotect.cudasvc.com": _query("a"),
    "secure-web.cisco.com": lambda rest: unquote(rest.split("/", 2)[-1]),
    "protection.sophos.com": lambda rest: _from_base64(_parameter(rest, "u")),
    "protect.checkpoint.com": lambda rest: rest.partition("/___")[2].rpartition("___.")[0],
    "protect2.fireeye.com": _query("u"),
    "clicktime.symantec.com": _query("u"),
    "trendmicro.com": _query("url", "/wis/clicktime/"),
    "www.google.com": lambda rest: _query("q", "/url?")(rest) or _query("url", "/url?")(rest),
    "l.facebook.com": _query("u", "/l.php?"),
}
_DOMAINS = tuple(_WRAPPERS)
_WRAPPED = re.compile(
    rf"""https?://(?:[a-z0-9-]{{1,63}}+\.){{0,2}}(?:{"|".join(map(re.escape, _WRAPPERS))})[:/?][^\s"'<>]*+"""
)
