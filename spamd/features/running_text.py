"""All the text that any reader might see, as features in their order, so that a stretch of it can be scored alone."""

import numpy as np
from msgspec.structs import replace

from spamd.features.tokens import MAX_VALUE_BYTES, spaced, word_letters
from spamd.features.vector import Family
from spamd.loops.tokens import Entries, word_start
from spamd.mail.message import Message

# Of the text that is shown, and again of the other text. That is some 60,000 words of each.
MAX_CHARACTERS = 400_000


class RunningText:
    def __init__(self, message: Message) -> None:
        if len(message.subject) > MAX_VALUE_BYTES:  # no reader shows that much, and it may be padding
            message = replace(message, subject="", text=f"{message.subject}\n{message.text}")
        self._message = message
        self._text = spaced(f"{_both_ends(message.text)}\n{_both_ends(message.other_text)}")
        self._letters = word_letters(self._text)
        buffer = np.empty(len(self._letters), np.uint32)
        entries = Entries(buffer.data)
        entries.add_words(self._letters, Family.WORD, Family.PAIR)
        # Of each word, and then of each pair of neighbours. Unlike a vector's, they are not sorted and may repeat.
        self.entries = buffer[: len(entries)]

    def __len__(self) -> int:
        return (len(self.entries) + 1) // 2

    def stretch(self, first: int, end: int) -> Message:
        """The message as it would be with only these words for its text."""
        text = self._text[word_start(self._letters, first) : word_start(self._letters, end)]
        return replace(self._message, text=text.decode(), other_text="")


def _both_ends(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        text = " ".join(text.split())
    return text if len(text) <= MAX_CHARACTERS else f"{text[: MAX_CHARACTERS // 2]} {text[-MAX_CHARACTERS // 2 :]}"
