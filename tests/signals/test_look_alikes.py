import pytest

from spamd.signals.look_alikes import near_to, passes_for_any

SITE = frozenset({"harbour.example", *(f"firm{number}.example" for number in range(3000))})


def slips(label):
    for at in range(len(label)):
        yield from (label[:at] + middle + label[at + 1 :] for middle in ("", "x", f"x{label[at]}"))
        if at:
            yield label[: at - 1] + label[at] + label[at - 1] + label[at + 1 :]


@pytest.mark.parametrize("label", ["h-arb0ur", "harbourexample", "hr-harbour", "harbour-login"])
def test_a_respelling_or_a_department_passes_for_one_of_thousands_of_domains(label):
    assert passes_for_any(f"{label}.com", SITE)


def test_a_slip_is_seen_at_any_place_in_the_label():
    assert all(passes_for_any(f"{label}.com", SITE) for label in slips("harbour"))


def test_a_domain_is_compared_only_with_those_that_are_near_it():
    assert near_to("harvest.com", SITE) == {"harbour.example"} and not passes_for_any("harvest.com", SITE)
