"""Takes reports. Every way of marking a message as spam or ham ends here."""

import time

from spamd.errors import SpamdError, StoreUnavailable
from spamd.features.vector import to_bytes
from spamd.lessons.lesson import Lesson, Outcome, withheld_guess
from spamd.lessons.store import Store
from spamd.mail.message import Message, read_message
from spamd.mail.original import former_keys, is_flagged, unwrapped
from spamd.policy.users import user_name
from spamd.scan.judge import vector_of
from spamd.settings.schema import Settings


class EmptyMessage(SpamdError):
    pass


class Feedback:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings = settings
        self._log = store.log
        self._pending = store.pending
        # Why the last report had to wait.
        self.problem = ""

    def lesson(self, raw: bytes, spam: bool, source: str, user: str = "", made_at: float | None = None) -> Lesson:
        if not raw or raw.isspace():
            raise EmptyMessage("the message is empty, so there is nothing to learn")
        return self.lesson_on(read_message(raw, self.settings.actions.subject_tag), spam, source, user, made_at)

    def lesson_on(self, message: Message, spam: bool, source: str, user: str, made_at: float | None) -> Lesson:
        key, name = message.key(), user_name(user, self.settings.users)
        old_keys = former_keys(message, key)
        if is_flagged(message.all_fields) and (original := unwrapped(message.raw)) is not message.raw:
            message = read_message(original, self.settings.actions.subject_tag)
            key = message.key()
        vector = to_bytes(vector_of(message, self.settings))
        former, misread = (b"" if each == key else each for each in old_keys)
        return Lesson(key, vector, spam, source, name, made_at or time.time(), former, misread)

    def report(self, raw: bytes, spam: bool, source: str, user: str = "") -> Outcome:
        return self.teach([self.lesson(raw, spam, source, user)])[0]

    def veto(self, raw: bytes) -> Lesson:
        """Keeps a message from being guessed as ham on any host, and takes back a guess that has been learnt."""
        return withheld_guess(read_message(raw, self.settings.actions.subject_tag).key(), time.time())

    def deleted_unread(self, raw: bytes) -> None:
        """A reader deleted the message without opening it, so their silence says nothing."""
        if raw and not raw.isspace():
            self.teach([self.veto(raw)])

    def teach(self, lessons: list[Lesson], *, late: bool = False) -> list[Outcome]:
        """On return the lessons are on disk. Those that have waited somewhere are `late`, and yield to newer ones."""
        try:
            self._pending.deliver(self._log)
            return self._log.append(lessons, late=late)
        except StoreUnavailable as error:
            self.problem = str(error)
        try:
            for lesson in lessons:
                self._pending.put(lesson)
        except OSError as error:
            raise StoreUnavailable(f"{self.problem}; nor can the report wait on disk: {error.strerror}") from error
        return ["waiting"] * len(lessons)
