"""A message with something left out, to be scored in the place of the whole."""

from msgspec import Struct

from spamd.features.vector import Vector
from spamd.mail.message import Message


class Excerpt(Struct, frozen=True):
    message: Message
    # Its own tokens, with the sender and the signals of the whole message.
    vector: Vector
    # Points taken off its score.
    allowance: float = 0
