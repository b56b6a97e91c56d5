import pytest

from spamd.features.traits import SenderTraits


def traits(sender=b"Acme <news@mail.acme.com>", links=(), **fields):
    named = {name.replace("_", "-").encode(): value for name, value in fields.items()}
    found = SenderTraits({b"from": sender, **named}, sender.lower())
    return found.of_header + found.of_text(list(links), lambda _: False)


@pytest.mark.parametrize(
    ("link", "answer"),
    [
        (b"shop.acme.com:8080/a", b"yes"),
        (b"acme.com.evil.example/", b"no"),
        (b"notacme.com", b"no"),
        (b"evil.example/acme.com", b"no"),
        (b"acme.com@evil.example/", b"no"),
        (b"evil.example\\@acme.com", b"no"),
    ],
)
def test_a_link_is_the_senders_own_only_if_its_host_is(link, answer):
    assert b"all links have sender's domain: " + answer in traits(links=[link])


@pytest.mark.parametrize(
    ("name", "own", "other"),
    [
        ("reply_to", b"help@eu.Acme.com", b"help@acme.com.evil.example"),
        ("reply_to", b"Help <help@acme.com>", b'"help@acme.com" <a@evil.example>'),
        ("message_id", b"<1@mx.acme.com>", b"<acme.com@evil.example>"),
        ("list_unsubscribe", b"<mailto:a@b.example>, <https://acme.com/u>", b"<https://evil.example/u?a@acme.com>"),
        ("dkim_signature", b"v=1;\n d=acme.com; s=a", b"v=1; d=evil.example; s=acme.com"),
    ],
)
def test_a_field_has_the_senders_domain_only_by_the_public_suffix_list(name, own, other):
    fact = name.replace("_", "-").encode() + b" has sender's domain: "
    assert fact + b"yes" in traits(**{name: own}) and fact + b"no" in traits(**{name: other})


def test_the_senders_domain_is_that_of_the_address_and_not_of_a_comment_or_a_look_alike():
    assert b"domain evil.example" in traits(b"<a@evil.example> (news@acme.com)")
    assert b"domain xn--cme-5cd.com" in traits("<a@аcme.com>".encode())
