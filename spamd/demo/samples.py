"""Invented mail. Each kind is a family of similar messages, and a number picks one of them, the same every time."""

import random
from email.utils import formatdate

from msgspec import Struct

READER = "reader@example.org"


class Kind(Struct, frozen=True):
    author: str
    mailer: str
    subjects: tuple[str, ...]
    sentences: tuple[str, ...]

    def message(self, number: int, to: str = READER) -> bytes:
        chance = random.Random(f"{self.author} {number}")
        lines = [
            f"From: {self.author}",
            f"To: {to}",
            f"Subject: {chance.choice(self.subjects)}",
            f"Date: {formatdate(1_790_000_000 + chance.randrange(10**6))}",
            f"Message-ID: <{chance.getrandbits(64):x}@{self.author.rpartition('@')[2].rstrip('>')}>",
            f"X-Mailer: {self.mailer}",
            "MIME-Version: 1.0",
            "Content-Type: text/plain; charset=utf-8",
            "",
            *(sentence.format(n=chance.randrange(2, 99)) for sentence in chance.sample(self.sentences, 5)),
        ]
        return "".join(f"{line}\r\n" for line in lines).encode()


WORK = Kind(
    "Project Office <office@work.example>",
    "Desk Mail 4",
    ("Notes from the planning meeting", "Agenda for Thursday", "Draft of the quarterly report", "Re: release schedule"),
    (
        "I have put the notes from this morning in the shared folder.",
        "Could you look over section {n} of the draft before we meet on Thursday?",
        "The release moves by a week, because the tests are not finished.",
        "We agreed to keep the budget as it is until the next review.",
        "Room {n} is booked from ten, and the others will call in.",
        "Let me know if I have missed anything from the discussion.",
        "Thanks for your help with the figures last week.",
    ),
)
PHISHING = Kind(
    "PayPal Security <alerts@mailer.example>",
    "Blaster 2",
    ("Your account will be suspended",),
    (
        "We have seen unusual activity in your account.",
        "Verify your password within {n} hours to avoid its closure.",
        "Sign in at https://account-check.example/ to keep your balance.",
        "This is the last warning that you will get.",
        "Thank you for helping us to keep you safe.",
    ),
)
CLUB = Kind(
    "Walking Club <walks@club.example>",
    "Desk Mail 5",
    ("Saturday's walk", "Photos from the ridge", "Lifts to the trailhead", "Re: the picnic"),
    (
        "We meet at the station at nine and should be back by four.",
        "The route is about {n} kilometres, with one steep stretch through the woods.",
        "Bring a packed lunch and something for the rain.",
        "There are still seats in two of the cars if you need a lift.",
        "The photos from last time came out well, and I will bring them along.",
        "If the weather turns, we will take the path by the river.",
        "Let me know by Friday whether you are coming.",
    ),
)
ORDERS = Kind(
    "Corner Bookshop <orders@books.example>",
    "Shop Mailer 2",
    ("Your order is on its way", "Receipt for your order", "Your book has arrived"),
    (
        "Thank you for your order, which left our shop this morning.",
        "The parcel should reach you within {n} working days.",
        "Your receipt is below, and you can keep it for your records.",
        "One title is being reprinted and will follow separately.",
        "You can also collect it at the counter during opening hours.",
        "Reply to this message if anything is not as you expected.",
    ),
)
PILLS = Kind(
    "Best Pharmacy <sales@cheap-pills.example>",
    "BulkBlast 9",
    ("CHEAP meds, no prescription!!!", "Save 80% on pills today", "Your discount expires tonight"),
    (
        "Buy cheap pills online now, no prescription needed!",
        "Save {n}% today only, with free and discreet shipping worldwide!",
        "Click here to order: http://cheap-pills.example/buy?offer={n}",
        "Lose weight fast with our miracle formula, results guaranteed!",
        "This limited offer expires at midnight, so act now!",
        "Millions of satisfied customers cannot be wrong!",
    ),
)
PRIZES = Kind(
    "Claims Department <winner@mega-prize.example>",
    "BulkBlast 7",
    ("YOU HAVE WON!!!", "Final notice: claim your prize", "Urgent: funds awaiting transfer"),
    (
        "Congratulations, your address has won ${n},000,000 in our lottery!",
        "To claim your prize, send your bank details and a small transfer fee.",
        "Click here now: http://mega-prize.example/claim?ticket={n}",
        "This offer is 100% guaranteed, risk free and strictly confidential!",
        "Unclaimed cash will be lost within {n} hours, so act now!",
        "Dear lucky winner, this is your final notice!",
    ),
)
# Spam that reads like ordinary mail, so that a filter which knows only the kinds above misses it.
SEMINARS = Kind(
    "Leadership Circle <invitations@summit-seats.example>",
    "Desk Mail 4",
    ("Following up on your nomination", "Your seat at the executive summit", "Re: delegate pass"),
    (
        "I wanted to follow up, as the committee has nominated you for our executive summit.",
        "We have kept one of the last {n} delegate passes in your name until Thursday.",
        "Could you let me know whether to send the sponsorship brochure and the invoice?",
        "Delegates are also listed in our register of distinguished leaders.",
        "The delegate fee covers the gala dinner and an engraved plaque.",
        "Thanks for your time, and I look forward to confirming your nomination.",
    ),
)


def _letter(author: str, to: str, subject: str, text: str, *fields: str) -> bytes:
    lines = (f"From: {author}", f"To: {to}", f"Subject: {subject}", *fields, "", text)
    return "".join(f"{line}\r\n" for line in lines).encode()


_SUPPLIER = "Supplier Accounts <accounts@supplier.example>"
INVOICE = _letter(_SUPPLIER, READER, "Invoice 2207", "The invoice for March is due at the end of the month.")
FORGED_INVOICE = _letter(
    _SUPPLIER, READER, "Invoice 2207, corrected", "Our bank details have changed. Please pay into our new account."
)

_SHOP = "Town Pharmacy <shop@town-pharmacy.example>"
_PITCH = "Buy these pills online now, no prescription needed!\r\nSave 20% today only, with free and discreet shipping!"
OFFER = _letter(_SHOP, READER, "Save on hay fever pills today", _PITCH)
QUESTION = _letter(READER, _SHOP, "Hay fever pills", "Do I need a prescription?", "Message-ID: <question@example.org>")
ANSWER = _letter(_SHOP, READER, "Re: Hay fever pills", _PITCH, "In-Reply-To: <question@example.org>")

HAM_KINDS = (WORK, CLUB, ORDERS)
SPAM_KINDS = (PILLS, PRIZES)


def training_mail(each: int = 30) -> list[tuple[bool, bytes]]:
    """Spam and ham in turn, with whether each is spam. Numbers from `each` upwards are left for fresh messages."""
    return [
        (spam, kinds[number % len(kinds)].message(number))
        for number in range(each)
        for spam, kinds in ((True, SPAM_KINDS), (False, HAM_KINDS))
    ]
