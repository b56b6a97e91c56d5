"""Each detector, on mail that should set it off and on good mail that is much like it."""

import base64
import io
import re
import zipfile
from pathlib import Path

import pytest

from spamd.features.signal_entries import Channel, MailKind, signal_entries, signal_entry
from spamd.mail.message import read_message
from spamd.model.learner import SPAM_POINTS
from spamd.settings.signal_table import SIGNALS
from spamd.signals.detection import find_signals
from spamd.signals.origin import Origin

SITE = ["northwind.example"]
PROSE = "We talked over the plan for the garden and agreed to meet again when the weather is better. "


def mail(body="Hello.", kind="text/plain", **fields):
    usual = {"From": "Ann Lee <ann@lee.example>", "To": "bob@northwind.example", "Subject": "Hello"}
    fields = usual | {name.replace("_", "-"): value for name, value in fields.items()}
    header = "".join(f"{name}: {value}\n" for name, value in fields.items() if value is not None)
    return f"{header}Content-Type: {kind}; charset=utf-8\n\n{body}\n".encode()


def page(body, **fields):
    return mail(body, "text/html", **fields)


def link(url, text="Open", **fields):
    return page(f'<p>{PROSE * 3}</p><a href="{url}">{text}</a>', **fields)


def attached(name, content=b"data"):
    part = f'Content-Type: application/octet-stream; name="{name}"\nContent-Transfer-Encoding: base64\n\n'
    body = f"--b\n\nSee the file.\n--b\n{part}{base64.encodebytes(content).decode()}--b--"
    return mail(body, "multipart/mixed; boundary=b")


def zipped(*names, size=4, password=False):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for name in names:
            files.writestr(name, bytes(size))
    data = archive.getvalue()
    return attached("files.zip", data[:6] + b"\1" + data[7:] if password else data)


def bounce(host):
    returned = f"Received: from pc (pc [203.0.113.5]) by {host} with ESMTP\nFrom: bob@northwind.example\n\nHello"
    body = f"--b\n\nNo such user.\n--b\nContent-Type: message/rfc822\n\n{returned}\n--b--"
    return mail(body, "multipart/report; report-type=delivery-status; boundary=b", From="MAILER-DAEMON@lee.example")


def by(author, **fields):
    return mail(From=author, **fields)


def signals(raw):
    return find_signals(read_message(raw), Origin(), SITE).names


THREAT = "Your mailbox will be suspended. Verify it now."
# The signal, mail that has it, and mail that does not.
CASES = [
    ("FROM_MALFORMED", by("a@lee.example, b@lee.example"), by("MAILER-DAEMON")),
    ("FROM_CHEAP_TLD", by("a@offers.top"), by("a@top.example")),
    ("FROM_FREE_HOSTING", by("a@bank-12.firebaseapp.com"), by("a@lee.example")),
    ("FROM_RANDOM_DOMAIN", by("a@xkqzvbwjf.com"), by("a@rechtsschutzversicherung.de")),
    ("FROM_RANDOM_DOMAIN", by("a@qwfjzkvx.com"), by("a@szczebrzeszyn.pl")),
    ("FROM_RANDOM_HOST", by("a@xkqzvbwjf.lee.example"), by("a@newsletter.lee.example")),
    ("FROM_RANDOM_MAILBOX", by("xkqzvbwjf@lee.example"), by("bounce+xkqzvbwjf@lee.example")),
    ("FROM_LIKE_OWN_DOMAIN", by("a@n0rthwind.example"), by("a@mail.northwind.example")),
    ("FROM_LIKE_OWN_DOMAIN", by("a@nortwhind.com"), by("a@northwind.de")),
    ("FROM_LIKE_OWN_DOMAIN", by("a@nоrthwind.example"), by("a@southwind.example")),
    ("FROM_LIKE_OWN_DOMAIN", by("a@northwind-payroll.com"), by("a@northwind-sailing.com")),
    ("FROM_LIKE_BRAND", by("a@paypa1.com"), by("a@paypal.de")),
    ("FROM_LIKE_BRAND", by("a@dhl-redelivery.com"), by("a@sparkasse-bremen.de")),
    ("NAME_CLAIMS_ADDRESS", by('"a@bank.example" <x@lee.example>'), by('"a@bank.example via Users" <x@lee.example>')),
    ("NAME_CLAIMS_OWN_DOMAIN", by('"northwind.example IT" <x@lee.example>'), by("IT <it@northwind.example>")),
    ("NAME_CLAIMS_BRAND", by("PayPal Support <x@lee.example>"), by("PayPal <service@mail.paypal.co.uk>")),
    ("NAME_CLAIMS_BRAND", by("Sparkasse <x@spk-sicherheit.de>"), by("Sparkasse <x@spk-koeln.de>")),
    ("NAME_CLAIMS_BRAND", by("HMRC <x@gov-uk.example>"), by("HMRC <x@tax.service.gov.uk>")),
    ("NAME_CLAIMS_BRAND", by("楽天カード <x@rakuten-login.com>"), by("楽天カード <x@rakuten-card.co.jp>")),
    ("NAME_CLAIMS_BRAND", by("Chase <x@gmail.com>"), by("Chase Miller <x@gmail.com>")),
    ("NAME_ROLE_AT_FREE_MAIL", by("Billing Desk <x@gmail.com>"), by("Mail System <mailer-daemon@gmail.com>")),
    ("NAME_UNRELATED", by("Great Knives <x@lee.example>"), by("Maria Novak <mnovak@lee.example>")),
    ("NAME_DECORATED", by("Cloud_Storage <x@lee.example>"), by("O'Neil, Pat <x@lee.example>")),
    (
        "NAME_IS_MAILBOX",
        link("https://lee.example/", From="Joint Relief <joint_relief@lee.example>"),
        by("Ann Novak <annnovak@lee.example>"),
    ),
    ("REPLY_TO_ELSEWHERE", mail(Reply_To="a@other.example"), mail(Reply_To="help@mail.lee.example")),
    ("REPLY_TO_FREE_MAIL", mail(Reply_To="a@gmail.com"), by("noreply@jobs.example", Reply_To="a@gmail.com")),
    ("REPLY_TO_LOOK_ALIKE", mail(Reply_To="a@northwlnd.example"), mail(Reply_To="a@northwind.example")),
    ("TO_NOBODY", mail(To="undisclosed-recipients:;"), mail(To=None, Cc="bob@northwind.example")),
    ("TO_AUTHOR", mail(To="ann@lee.example"), mail(To="ann@lee.example, bob@northwind.example")),
    ("REPLY_WITHOUT_THREAD", mail(Subject="RE: Order"), mail(Subject="Re: Order", In_Reply_To="<1@a.example>")),
    ("MESSAGE_ID_MALFORMED", mail(Message_ID="12345"), mail()),
    ("BOUNCE_OF_FORGERY", bounce("mx.stranger.example"), bounce("smtp.northwind.example")),
    ("LINKS_ALL_ELSEWHERE", link("https://other.example/"), link("https://lee.us1.list-manage.com/track/click")),
    (
        "LINK_TEXT_DIFFERS",
        link("https://other.example/x", "https://bank.example/login"),
        link("https://u1.ct.sendgrid.net/ls/click?upn=1", "https://bank.example/login"),
    ),
    ("LINKS_NOT_SECURE", link("HTTP://www.lee.example/"), link("http://url12.lee.example/ls/click")),
    ("SIGNATURE_OBSOLETE", mail(DKIM_Signature="v=1; a=rsa-sha1"), mail(DKIM_Signature="v=1; a=rsa-sha256")),
    ("LINK_DISGUISED", link("https://bank.com@other.example/"), link("https://ann:secret@other.example/")),
    ("LINK_TO_IP_ADDRESS", mail("See http://203.0.113.9/a"), mail("See http://192.168.1.9/a")),
    ("LINK_TO_IP_ADDRESS", mail("See http://100.128.0.9/a"), mail("See http://100.64.0.9/a")),
    ("LINK_TO_IP_ADDRESS", mail("See http://3405803785/a"), mail("See http://0.0.0.0:8000/a")),
    ("LINK_SHORTENED", mail("See https://bit.ly/a"), page('<img src="https://bit.ly/a">')),
    ("LINK_FREE_HOSTING", link("https://login.pages.dev/"), link("https://pages.example/")),
    (
        "LINK_TO_STORED_PAGE",
        link("https://files.s3.amazonaws.com/a.html#x"),
        link("https://files.s3.amazonaws.com/invoice.pdf?key=a.html"),
    ),
    ("LINK_CHEAP_TLD", link("https://offers.top/"), link("https://offers.top/", From="a@offers.top")),
    ("LINK_RANDOM_DOMAIN", link("https://xkqzvbwjf.com/"), link("https://xkqzvbwjf.other.example/")),
    ("LINK_LOOK_ALIKE", link("https://rnicrosoft.com/"), link("https://login.microsoft.com/")),
    (
        "LINK_INTO_SITE_INTERNALS",
        link("https://other.example/wp-includes/a/"),
        link("https://other.example/wp-content/uploads/a.pdf"),
    ),
    (
        "LINK_HAS_RECIPIENT",
        link("https://other.example/#bob@northwind.example"),
        link("https://other.example/unsubscribe?bob%40northwind.example"),
    ),
    (
        "LINK_ONE_TOKEN",
        link("https://lee.example/aB3dEfGh1JkLmN0pQrStUvWxYz"),
        link("https://lee.example/reset/aB3dEfGh1JkLmN0pQrStUvWxYz"),
    ),
    ("ATTACHMENT_PROGRAM", attached("Setup.EXE. "), attached("exe.txt")),
    ("ATTACHMENT_PROGRAM", zipped("order.js"), zipped("a.js", "b.js", "index.html", "style.css")),
    ("ATTACHMENT_PROGRAM", zipped("a.txt", "b.scr", size=200_000), zipped("a.txt", "b.pdf", size=200_000)),
    ("ATTACHMENT_SCRIPT", attached("prices.xlsm"), attached("prices.xlsx")),
    ("ATTACHMENT_DOUBLE_EXTENSION", attached("bill.pdf   .exe"), attached("bill.2026.pdf")),
    ("ATTACHMENT_DOUBLE_EXTENSION", zipped("bill.pdf.lnk"), zipped("source.tar.gz")),
    ("ATTACHMENT_WEB_PAGE", attached("a.htm"), attached("logo.svg")),
    ("ATTACHMENT_FORM", attached("a.html", b"<FORM action=x>"), attached("a.html", b"<table>")),
    ("ARCHIVE_ENCRYPTED", zipped("a.txt", password=True), zipped("a.txt")),
    ("DISGUISED_HEADING", mail(Subject="Your аccount"), mail(Subject="Ваш счёт за PDF-файл")),
    ("DISGUISED_HEADING", mail(Subject="Sa\u200ble"), mail(Subject="می\u200cخواهم 👩\u200d💻")),
    (
        "DISGUISED_TEXT",
        mail("V\u200be\u200br\u200bi\u200bf\u200by n\u200bo\u200bw y\u200bo"),
        mail("Hi" + " \u200c" * 50),
    ),
    ("SWAPPED_LETTERS", mail(Subject="Your PoIicy"), mail(Subject="McIntyre on LinkedIn, OpenAI and AppImage")),
    ("SUBJECT_SHOUTS", mail(Subject="READ THIS RIGHT NOW"), mail(Subject="FYI: VAT")),
    ("SUBJECT_DECORATED", mail(Subject="Look!!"), mail(Subject="Look!")),
    ("SUBJECT_HAS_RECIPIENT", mail(Subject="For bob@northwind.example"), mail(Subject="For Bob")),
    (
        "IMAGE_WITHOUT_TEXT",
        page('<a href="https://lee.example/"><img src="https://lee.example/a.png"></a>'),
        link("https://lee.example/", '<img src="https://lee.example/a.png">'),
    ),
    (
        "IMAGE_WITHOUT_TEXT",
        page('<A href="https://lee.example/"><b> <IMG src="a.png"></b></A>'),
        page('Paid. <a href="https://lee.example/">Receipt</a><img src="https://lee.example/open.gif">'),
    ),
    ("FILLER_GIBBERISH", page("xkqzvbwjf qwfjzkvx zzxqvkfjw"), page("Geschwindigkeit Rechtsschutz Herbstpflanze")),
    (
        "FILLER_HIDDEN",
        page(f'<div style="display:none">{PROSE * 5}</div>'),
        page(f'<p style="display:none">{PROSE}</p>'),
    ),
    ("MIME_ODD", mail(Content_Transfer_Encoding="amazonses"), mail(Content_Transfer_Encoding="8BIT")),
    ("WORDS_ACCOUNT_THREAT", mail(THREAT), mail("Verify your account with this code: 123456")),
    ("WORDS_ACCOUNT_THREAT", mail("Ihr Konto wird gesperrt. Bitte bestätigen."), mail("Ihr Konto ist eröffnet.")),
    ("WORDS_ACCOUNT_THREAT", mail("アカウントを停止しました。ご確認ください。"), mail("会議の時間をご確認ください。")),
    ("WORDS_ACCOUNT_THREAT", mail(THREAT), mail(f"Is this genuine?\n\nFrom: Bank <a@bank.example>\n\n{THREAT}")),
    ("WORDS_PRESSURE", mail(f"Urgent: {THREAT}"), mail(THREAT)),
    ("WORDS_PARCEL_HELD", mail("Votre colis attend le paiement des frais."), mail("Votre colis arrive demain.")),
    ("WORDS_WALLET_KEY", mail("Confirm your wallet's recovery phrase."), mail("Here is the private key.")),
    ("WORDS_PRIZE", mail("Claim your prize."), mail("Congratulations on the baby.")),
    ("WORDS_CURE", mail("One trick shrinks the prostate."), mail("The prostate scan is on Monday.")),
    ("WORDS_FORTUNE", mail("Una herencia de 5 millones."), mail("We sold a million.")),
    ("WORDS_EXTORTION", mail("I hacked you. Send bitcoin or your friends see it."), mail("My friends like bitcoin.")),
    ("WORDS_SECRET_PAYMENT", mail("I am in a meeting. Buy gift cards."), mail("Thank you for the gift card.")),
    ("WORDS_NEW_BANK_ACCOUNT", mail("Wir haben eine neue Bankverbindung."), mail("Bankverbindung: siehe unten.")),
    ("WORDS_CALL_TO_CANCEL", mail("Norton renewed. To cancel: (800) 555-0100"), mail("To cancel: (800) 555-0100")),
    ("WORDS_COLD_OFFER", mail("Are you interested in backlinks?"), mail("Are you interested in lunch?")),
    ("WORDS_REFUND", mail("Confirm your card to get the refund."), mail("Your refund is on its way.")),
    (
        "LURE_UNDER_FALSE_NAME",
        mail(THREAT, From="Netflix <a@lee.example>"),
        mail(THREAT, From="Netflix <a@netflix.com>"),
    ),
    ("LURE_TO_NOBODY", mail("Claim your prize.", To=None), mail("We have a new bank account.", To=None)),
    ("LURE_LEADS_AWAY", mail(f"{THREAT} https://sites.google.com/a"), mail(f"{THREAT} https://billing.stripe.com/a")),
    ("LURE_LEADS_AWAY", mail(f"{THREAT} https://other.example/"), mail(f"{THREAT} https://www.lee.example/")),
    ("LURE_FROM_FREE_MAIL", mail(THREAT, From="a@gmail.com"), mail("I apply for the job.", From="a@gmail.com")),
]


@pytest.mark.parametrize(("name", "bad", "good"), CASES, ids=[case[0] for case in CASES])
def test_a_signal_tells_its_case_from_good_mail_like_it(name, bad, good):
    assert name in signals(bad) and name in SIGNALS
    assert name not in signals(good)


def test_ordinary_mail_and_bare_text_have_no_signals():
    assert signals(mail()) == signals(b"\nJust some text.") == signals(b"") == set()


def test_no_signal_flags_mail_by_itself():
    assert max(signal.points for signal in SIGNALS.values()) < SPAM_POINTS


def test_no_built_in_name_takes_the_prefix_of_a_sites_own():
    assert not [name for name in SIGNALS if name.startswith("LOCAL_")]


def test_the_manual_lists_every_signal_as_it_is():
    manual = (Path(__file__).parents[2] / "docs" / "signals.md").read_text()
    rows = re.findall(r"(?m)^\| `([A-Z_]+)` \| (-?[\d.]+) \| (.*) \|$", manual)
    assert {name: (float(points), sentence) for name, points, sentence in rows} == {
        name: (signal.points, signal.sentence) for name, signal in SIGNALS.items()
    }


def test_the_entries_that_lessons_store_never_change():
    assert len(set(map(signal_entry, SIGNALS))) == len(SIGNALS)
    channel = Channel.named(MailKind.DESIGNED, "lee.example", "192.0.2.0/24", "<mailto:users@lee.example>")
    assert sorted(signal_entries(["SPF_FAIL"], channel)) == [520926494, 1746032574, 2717941806, 3154936349, 3282505262]


def test_no_added_field_changes_the_kind_of_a_message():
    fields = {"List_Post": "<mailto:a@lee.example>", "In_Reply_To": "<1@a>", "User_Agent": "Thunderbird"}
    for make, kind in ((mail, MailKind.PLAIN), (page, MailKind.DESIGNED)):
        for more in ({}, fields):
            assert find_signals(read_message(make("<table>", **more)), Origin()).channel.kind == kind
