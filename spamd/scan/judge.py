"""From bytes to a verdict. SMTP, spamc, the commands and the evaluation all come through here."""

from collections.abc import Callable, Sequence
from math import inf

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from spamd.correspondents.book import EMPTY_BOOK, Book
from spamd.correspondents.standing import Standing
from spamd.errors import ModelUnavailable
from spamd.features.families import with_tokens
from spamd.features.sender import sender_of
from spamd.features.signal_entries import signal_entries
from spamd.features.tokens import Source
from spamd.features.vector import Vector
from spamd.mail.message import Message, read_message
from spamd.model.learner import Model, Score
from spamd.model.signal_points import FixedPoints
from spamd.policy import verdict as basis
from spamd.policy.lists import SenderLists
from spamd.policy.rules import Rules
from spamd.policy.users import known_names
from spamd.policy.verdict import Verdict, missing_lessons
from spamd.scan.excerpt import Excerpt
from spamd.scan.scoring import Scorer
from spamd.settings.schema import Settings
from spamd.settings.signal_table import SIGNALS
from spamd.signals.checks import UNKNOWN, Checks
from spamd.signals.detection import find_signals
from spamd.signals.origin import Origin, origin_of, stored_origin

# In two pieces, so that mail which quotes this file is not flagged.
GTUBE_STRING = "XJS*C4JDBQADN1.NSBN3*2IDNEN*" + "GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
# SpamAssassin's values.
_FIXED_POINTS = {basis.GTUBE: 1000.0, basis.BLOCK_LIST: 100.0, basis.ALLOW_LIST: -100.0}
_FIXED_POINTS |= {basis.USER_BLOCK_LIST: 100.0, basis.USER_ALLOW_LIST: -100.0}


class Judgement(Struct, frozen=True):
    verdict: Verdict
    message: Message
    vector: Vector
    origin: Origin
    # The points that the site's settings give to signals of this message.
    fixed: FixedPoints
    # The user whose own reports counted, if any did.
    user: str
    # None if a list or GTUBE decided while there was no model.
    score: Score | None
    # As in Scored.
    excerpt: Excerpt | None = None
    stretch_points: float = -inf
    # The sentences of the site's rules that the message meets, by name.
    rule_sentences: dict[str, str] = {}

    def sentence(self, signal: str) -> str:
        return self.rule_sentences.get(signal) or SIGNALS[signal].sentence

    @property
    def is_padded_spam(self) -> bool:
        return self.stretch_points >= self.verdict.threshold


def vector_of(message: Message, settings: Settings) -> Vector:
    """Of stored mail: what is scored, and what a lesson on the message holds."""
    return _vector(Source(message), settings, _stored_origin(message, settings))


def _vector(source: Source, settings: Settings, origin: Origin) -> Vector:
    message = source.message
    found = find_signals(message, origin, settings.site.domains, settings.lists.authserv_ids)
    facts = sender_of(message, origin.proof).entries() + signal_entries(found.names, found.channel)
    return with_tokens(np.array(facts, np.uint32), source)


def _stored_origin(message: Message, settings: Settings) -> Origin:
    return stored_origin(message, settings.lists.authserv_ids, settings.site.domains)


class Judge:
    def __init__(self, settings: Settings, model: Callable[[], Model], book: Book = EMPTY_BOOK) -> None:
        self.model = model
        self._book = book
        self._settings = settings
        self._lists = SenderLists(settings.lists)
        self._rules = Rules(settings)

    def __call__(self, raw: bytes, recipient: str = "", envelope_sender: str = "") -> Judgement:
        """For stored mail. Raises ModelUnavailable if the verdict needs a model and there is none."""
        return self.for_each(self.read(raw), [recipient], envelope_sender)[0]

    def read(self, raw: bytes) -> Message:
        return read_message(raw, self._settings.actions.subject_tag)

    def for_each(
        self,
        message: Message,
        recipients: Sequence[str],
        envelope_sender: str = "",
        checks: Checks = UNKNOWN,
        client: str = "",
    ) -> list[Judgement]:
        """One judgement for each recipient; those who have taught nothing share one. Only live mail has `checks`."""
        settings = self._settings
        origin = (
            origin_of(message, checks, settings.site.domains) if checks.is_live else _stored_origin(message, settings)
        )
        standing = Standing(self._book, settings, message, origin, checks)
        if imitations := standing.signals(recipients):  # they change with time, so the origin keeps them for a report
            origin = replace(origin, signals=origin.signals | imitations)
        source = Source(message)
        vector = _vector(source, settings, origin)
        met = self._rules.met_by(message, envelope_sender, client, checks, origin.proof)
        fixed = origin.points | self._rules.fixed | {each.name: each.points for each in met}
        sentences = {each.name: each.sentence for each in met}
        ruling = self._ruling(message, envelope_sender, checks)
        try:
            model = self.model()
        except ModelUnavailable:
            if not ruling:
                raise
            return [Judgement(self._fixed(ruling), message, vector, origin, fixed, "", None)] * len(recipients)
        users = [self._known_user(model, recipient) for recipient in recipients]
        scorer, judgements = Scorer(model, settings.scoring, source, vector, fixed), {}
        for user in set(users):
            score, excerpt, points = astuple(scorer.whole(user) if ruling else scorer.at_its_worst(user))
            verdict = self._fixed(ruling) if ruling else self._learnt(score)
            judgements[user] = Judgement(
                verdict, message, vector, origin, fixed, user, score, excerpt, points, sentences
            )
        return [
            self._for_recipient(judgements[user], recipient, standing, envelope_sender)
            for user, recipient in zip(users, recipients, strict=True)
        ]

    def passed(self, reason: str, note: str = "") -> Verdict:
        """The verdict on a message that goes through whatever it says."""
        return Verdict(False, 0.0, self._settings.scoring.threshold, reason, note)

    def _ruling(self, message: Message, envelope_sender: str, checks: Checks) -> str | None:
        if GTUBE_STRING in message.text or GTUBE_STRING in message.other_text:
            return basis.GTUBE
        listed = self._lists.match(message, envelope_sender, checks)
        return listed and (basis.ALLOW_LIST if listed == "allow" else basis.BLOCK_LIST)

    def _for_recipient(self, judgement: Judgement, recipient: str, standing: Standing, sender: str) -> Judgement:
        """A block outranks an allowance, whoever made either. Lists, reports and rules outrank correspondence."""
        verdict, score = judgement.verdict, judgement.score
        if not (recipient and score) or verdict.basis in (basis.GTUBE, basis.BLOCK_LIST):
            return judgement
        if listed := standing.on_own_list(recipient, sender, self._lists):
            ruling = basis.USER_ALLOW_LIST if listed == "allow" else basis.USER_BLOCK_LIST
            return replace(judgement, verdict=self._fixed(ruling))
        by_rules = [judgement.fixed[name] for name in judgement.rule_sentences]
        is_ruled_out = bool(by_rules) and sum(by_rules) >= verdict.threshold
        if (
            verdict.spam
            and not (score.is_settled or is_ruled_out)
            and (credit := standing.credit(recipient, score.signals))
        ):
            points = min(0.0, verdict.threshold - 1)
            return replace(judgement, verdict=Verdict(False, points, verdict.threshold, credit, "", verdict.signals))
        return judgement

    def _fixed(self, ruling: str) -> Verdict:
        return Verdict(_FIXED_POINTS[ruling] > 0, _FIXED_POINTS[ruling], self._settings.scoring.threshold, ruling)

    def _learnt(self, score: Score) -> Verdict:
        if not abs(score.points) < 1e6:  # also true of NaN
            raise ModelUnavailable("the model gave an impossible score, so it is damaged")
        threshold = self._settings.scoring.threshold
        grounds = basis.MODEL if score.totals.ready else basis.COLD_START
        shown = score.signals.keys() - self._rules.switched_off
        signals = tuple(sorted(shown, key=lambda name: (-abs(score.signals[name]), name)))
        return Verdict(
            score.points >= threshold, score.points, threshold, grounds, missing_lessons(score.totals), signals
        )

    def _known_user(self, model: Model, recipient: str) -> str:
        return next(filter(model.knows, known_names(recipient, self._settings.users)), "")
