"""Signals in what a message asks for. Each needs several meanings together, of those in vocabulary.py."""

import re
from collections.abc import Iterator
from functools import cache

from spamd.features.folding import fold_to_bytes
from spamd.loops.spelling import STEM_LETTERS, WordFinder, squeezed
from spamd.loops.tokens import single_spaced
from spamd.mail.message import Message
from spamd.signals.parties import Parties
from spamd.signals.vocabulary import PAIRS, PHRASES, WORDS

# A fraud comes to the point. In a longer text, any few words will meet by chance.
MAX_CHARACTERS = 1800

_LEAST_OWN_CHARACTERS = 10
# The From field of a forwarded header, and the line above a reply. A search skips ahead to a pattern's first character.
_COLON_AND_ADDRESS = re.compile(r":(?= [^@\n]{0,80}+@)")
_FROM = re.compile(r"\s(?:From|Von|De|Da|Van|Od) ?\Z")
_WROTE = re.compile(r"@[\w.-]{1,80}+> (?:wrote|schrieb|a écrit|escribió)")
_LETTERS = bytes(byte if chr(byte).isalpha() and byte < 128 else 32 for byte in range(256)).lower()
_PHONE_NUMBER = re.compile(r"\d{3}\W{1,3}\d{3}\W{1,3}\d{4}")
_COIN_ADDRESS = re.compile(r"\b(?:bc1[a-z0-9]{25,60}|[13][a-km-zA-HJ-NP-Z1-9]{25,34})\b")
_LARGE_SUM = re.compile(r"\d[.,]\d00[.,]000|\d ?[Mm]\b")

# Each signal, and the meanings that it needs.
_FRAUDS = {
    "WORDS_ACCOUNT_THREAT": [{"account", "loss", "confirm"}, {"account", "loss", "haste"}],
    "WORDS_PARCEL_HELD": [{"parcel", "held", "confirm"}, {"parcel", "held", "transfer"}],
    "WORDS_FORTUNE": [{"fortune", "legacy"}, {"fortune", "stranger", "money"}, {"legacy", "stranger", "money"}],
    "WORDS_EXTORTION": [{"coin", "shame", "exposure"}, {"coin address", "shame"}],
    "WORDS_PRIZE": [{"prize", "claim"}],
    "WORDS_CURE": [{"cure", "secret"}],
    "WORDS_SECRET_PAYMENT": [
        {"voucher", "secrecy"},
        {"voucher", "unreachable"},
        {"voucher", "haste"},
        {"transfer", "secrecy", "haste"},
        {"transfer", "unreachable", "haste"},
    ],
    "WORDS_NEW_BANK_ACCOUNT": [{"new bank"}],
    "WORDS_CALL_TO_CANCEL": [
        {"product", "phone number", "dispute"},
        {"product", "phone number", "charge"},
        {"product", "phone number", "bill", "no firm"},
        {"payment service", "phone number", "bill", "dispute", "no firm"},
        {"payment service", "phone number", "charge", "no firm"},
    ],
    "WORDS_REFUND": [{"refund", "confirm"}, {"refund", "claim"}],
    "WORDS_WALLET_KEY": [{"credential", "account", "confirm"}],
    "WORDS_COLD_OFFER": [{"loan", "offer"}, {"lists", "offer"}],
}
_NEEDS = [(name, needs) for name, choices in _FRAUDS.items() for needs in choices]
# Those that work through a link, and those that work through an answer.
_BY_LINK = {
    "WORDS_ACCOUNT_THREAT",
    "WORDS_PARCEL_HELD",
    "WORDS_PRIZE",
    "WORDS_CURE",
    "WORDS_WALLET_KEY",
    "WORDS_REFUND",
}
_BY_ANSWER = _FRAUDS.keys() - _BY_LINK | {"WORDS_PRIZE", "WORDS_ACCOUNT_THREAT"}
# Firms send these to all their staff or customers in blind copies.
_ANNOUNCED = {"WORDS_ACCOUNT_THREAT", "WORDS_NEW_BANK_ACCOUNT", "WORDS_SECRET_PAYMENT", "WORDS_REFUND"}
_FALSE_NAMES = {
    "NAME_CLAIMS_BRAND",
    "NAME_CLAIMS_ADDRESS",
    "NAME_CLAIMS_OWN_DOMAIN",
    "FROM_LIKE_BRAND",
    "FROM_LIKE_OWN_DOMAIN",
    "FROM_FREE_HOSTING",
}


def wording_signals(message: Message, parties: Parties, found: set[str], *, leads_away: bool) -> Iterator[str]:
    """`found` holds the other signals of the message."""
    meanings = _meanings(_own_words(message))
    if not meanings:
        return
    if parties.is_free_mail or "TO_NOBODY" in found:
        meanings.add("no firm")
    if not (frauds := {name for name, needs in _NEEDS if needs <= meanings}):
        return
    yield from frauds
    if "WORDS_ACCOUNT_THREAT" in frauds and meanings >= {"confirm", "haste"}:
        yield "WORDS_PRESSURE"
    # These are one fact, so only the first counts.
    if leads_away and frauds & _BY_LINK:
        yield "LURE_LEADS_AWAY"
    elif frauds & _BY_ANSWER and (parties.is_free_mail or found & {"REPLY_TO_FREE_MAIL", "REPLY_TO_LOOK_ALIKE"}):
        yield "LURE_FROM_FREE_MAIL"
    elif found & _FALSE_NAMES:
        yield "LURE_UNDER_FALSE_NAME"
    elif frauds - _ANNOUNCED and "TO_NOBODY" in found:
        yield "LURE_TO_NOBODY"


def _own_words(message: Message) -> str:
    """The subject and the start of the text, up to what the author only quotes or forwards."""
    text = message.text[: 3 * MAX_CHARACTERS]
    if (quote := _quote_start(text)) < len(text):
        return squeezed(text[:quote], MAX_CHARACTERS)
    subject = message.subject[:200]
    return f"{subject} {squeezed(text, MAX_CHARACTERS - len(subject) - 1)}"


def _quote_start(text: str) -> int:
    """The length of the text, if it quotes nothing."""
    end = text.find("\n> ", _LEAST_OWN_CHARACTERS) if ">" in text else -1
    end = len(text) if end < 0 else end
    if (last_at := text.rfind("@", 0, end)) < 0:
        return end
    if wrote := _WROTE.search(text, max(text.find("@"), _LEAST_OWN_CHARACTERS), min(end, last_at + 100)):
        end = wrote.start()
    for colon in _COLON_AND_ADDRESS.finditer(text, 0, min(end, last_at) + 1):
        if field := _FROM.search(text, max(colon.start() - len(" From "), _LEAST_OWN_CHARACTERS), colon.start()):
            return field.start()
    return end


def _meanings(text: str) -> set[str]:
    folded = fold_to_bytes(text)
    finder, stems, pairs = _index()
    known, word_count = finder.find(folded)
    meanings = {meaning for word in known for meaning in stems.get(word[:STEM_LETTERS], ())}
    if firsts := pairs.keys() & known:
        words = single_spaced(folded.translate(_LETTERS))
        meanings.update(meaning for first in firsts for pair, meaning in pairs[first] if pair in words)
    if not text.isascii() and (len(folded) > 1.3 * len(text) or word_count < len(text) / 20):
        lower = text.lower()
        meanings.update(meaning for meaning, phrases in _phrases() if phrases.search(lower))
    may_call = meanings & {"product", "payment service"} and meanings & {"dispute", "charge", "bill"}
    if may_call and _PHONE_NUMBER.search(text):
        meanings.add("phone number")
    if "shame" in meanings and _COIN_ADDRESS.search(text):
        meanings.add("coin address")
    if "legacy" in meanings and _LARGE_SUM.search(text):
        meanings.add("fortune")
    return meanings


@cache
def _phrases() -> list[tuple[str, re.Pattern[str]]]:
    return [(meaning, re.compile("|".join(map(re.escape, phrases)))) for meaning, phrases in PHRASES.items()]


@cache
def _index() -> tuple[WordFinder, dict[bytes, list[str]], dict[bytes, list[tuple[bytes, str]]]]:
    """A finder for all of them, the meanings of each stem, and the pairs that start with each word."""
    stems: dict[bytes, list[str]] = {}
    pairs: dict[bytes, list[tuple[bytes, str]]] = {}
    for meaning, words in WORDS.items():
        for word in words.encode().split():
            stems.setdefault(word[:STEM_LETTERS], []).append(meaning)
    for meaning, listed in PAIRS.items():
        for pair in map(bytes.strip, listed.encode().split(b",")):
            pairs.setdefault(pair.split()[0], []).append((pair, meaning))
    return WordFinder([*stems, *(first[:STEM_LETTERS] for first in pairs)]), stems, pairs
