"""Takes out the header fields that good mail has and any sender can add, so that they cannot carry spam through."""

from msgspec.structs import replace

from spamd.features.families import with_tokens
from spamd.features.tokens import Source
from spamd.features.vector import Family, Vector, family_set
from spamd.mail.message import Message
from spamd.model.learner import Score
from spamd.model.parameters import PARAMETERS as P
from spamd.scan.excerpt import Excerpt

_CLAIMS = tuple(
    b"""in-reply-to references thread- list- mailing-list x-mailman- x-beenthere errors-to sender precedence
    auto-submitted dkim-signature domainkey-signature feedback-id user-agent x-mailer organization""".split()
)
_OF_THE_HEADER = family_set(Family.HEADER_SHAPE, Family.HEADER_GRAM, Family.TRAIT)


def may_rest_on_claims(score: Score) -> bool:
    """Whether a message that passes is doubtful enough, and its sender strange enough, to be scored without them."""
    return score.points > P.doubtful_points and not score.signals.keys() & {"DOMAIN_KNOWN_GOOD", "NETWORK_KNOWN_GOOD"}


def without_claims(message: Message, vector: Vector) -> Excerpt | None:
    """None if it makes none."""
    fields = [field for field in message.fields if not field[0].startswith(_CLAIMS)]
    if len(fields) == len(message.fields):
        return None
    bare = replace(message, fields=fields, first_values=dict(reversed(fields)))
    return Excerpt(bare, with_tokens(vector, Source(bare), _OF_THE_HEADER))
