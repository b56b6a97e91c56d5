import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.mail.addresses import MAX_UNICODE_ADDRESSES, NamedAddress, authors, parse_addresses
from spamd.mail.domains import ascii_domain, registered_domain


@pytest.mark.parametrize(
    ("value", "addresses", "is_sole"),
    [
        ("Ann <Ann@Example.ORG.>", "ann@example.org", True),
        ("ann@example.org (Ann (the \\) boss) <x@y.example>)", "ann@example.org", True),
        ('"Lee, Ann <x@y.example>" <ann@example.org>', "ann@example.org", True),
        ("Lee, Ann <ann@example.org>", "ann@example.org", True),
        ("ann@example.org <Ann@example.org>", "ann@example.org", True),
        ('"ann" . lee (x) @ example\n . org', "ann.lee@example.org", True),
        ("<ann@straße.example>", "ann@xn--strae-oqa.example", True),
        ("x@y.example <ann@example.org>", "ann@example.org", False),
        ("x@y.example, <ann@example.org>", "x@y.example ann@example.org", False),
        ("x@y.example ann@example.org", "x@y.example ann@example.org", False),
        ("<x@y.example> <ann@example.org>", "x@y.example ann@example.org", False),
        ("Team: x@y.example, Ann <ann@example.org>;", "x@y.example ann@example.org", False),
        ("<@relay.example,@b.example:ann@example.org>", "ann@example.org", False),
        ('"Ann <ann@example.org>', "ann@example.org", False),
        ("Ann :-( <ann@example.org>", "ann@example.org", False),
        ("Ann <ann@example.org", "ann@example.org", False),
        ("ann@example.org <>", "ann@example.org", True),
        ("=?utf-8?b?QW5uIDxhbm5AZXhhbXBsZS5vcmc+?=", "ann@example.org", False),
        ('"Ann <ann@example.org>"', "ann@example.org", False),
        ("undisclosed-recipients:;", "", False),
    ],
)
def test_every_address_that_a_reader_may_show_is_an_author_and_only_a_plain_one_is_sole(value, addresses, is_sole):
    found = authors([(b"from", value.encode())])
    assert ([mailbox.address for mailbox in found.mailboxes], bool(found.sole)) == (addresses.split(), is_sole)


def test_display_names_are_decoded():
    assert parse_addresses(b'=?utf-8?q?Zo=C3=AB?= <z@a.example>, "B \\"b\\"" <b@a.example>') == [
        NamedAddress("Zoë", "z@a.example"),
        NamedAddress('B "b"', "b@a.example"),
    ]


@given(st.lists(st.sampled_from([*'<>()",;:@.\\ a', "=?utf-8?q?=40?=", "é", "xn--"])).map("".join))
def test_any_value_gives_only_addresses_with_a_domain(value):
    assert all("@" in mailbox.address for mailbox in authors([(b"from", value.encode())]).mailboxes)


@pytest.mark.parametrize(
    ("host", "registered"),
    [
        ("acme.com.evil.example", "evil.example"),
        ("Mail.Acme.CO.UK.", "acme.co.uk"),
        ("news.gmx.de", "gmx.de"),
        ("a.shop.github.io", "shop.github.io"),
        ("www.shop.公司.cn", "shop.xn--55qx5d.cn"),
        ("www.shop.xn--55qx5d.cn", "shop.xn--55qx5d.cn"),
        ("co.uk", "co.uk"),
        ("192.0.2.7", "192.0.2.7"),
        ("", ""),
    ],
)
def test_domains_are_registered_by_the_public_suffix_list(host, registered):
    assert registered_domain(host) == registered


def test_unicode_domains_are_spelt_by_idna_2008():
    assert (ascii_domain("Straße.example"), ascii_domain("ＡＢ。example")) == ("xn--strae-oqa.example", "ab.example")
    assert ascii_domain("☃.example") == "xn--n3h.example"


def test_only_as_much_of_a_domain_is_encoded_as_could_exist():
    assert ascii_domain(f"ä.{'ﷺ' * 20}.bücher.example") == f"ä.{'ﷺ' * 20}.xn--bcher-kva.example"
    assert ascii_domain("ä." * 1000 + "example").count("xn--") < 32


def test_domains_too_long_to_exist_do_not_stay_in_memory():
    ascii_domain("ä.example")
    tracemalloc.start()
    for number in range(20):
        ascii_domain(f"ä{'a' * 100_000}{number}.example")
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 100_000


def test_fewer_authors_are_read_where_their_domains_need_encoding():
    found = authors([(b"from", "a@bücher.example, ".encode() * 500)])
    assert (len(found.mailboxes), found.sole) == (MAX_UNICODE_ADDRESSES, None)
