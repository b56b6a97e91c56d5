import random

from tests.harness.builds import both_builds

PIECES = (
    """<|>|<a |</a>|<p>|<b>|<i style="|">|<!--|-->|--!>|-|=|"|'| |\n|\xa0|word|long sentence|/|<!|<?|<style>|"""
    "</style|<script|<script>|</script>|<svg>|<![CDATA[|]]>|<!--[if |<title>|<xmp>|</xmp>|<plaintext>|0|1|.|{|}|,|:|;|"
    "content:|style|display:|none|block|float|margin|-left|*{|<img | alt=| hidden|opacity:|font-size:| color:|#fff|"
    "://|é|\U0001f600|\0"
).split("|")


def scan(loops, source, max_gaps):
    survey = loops.Survey(source)
    return (
        loops.page_text(source, max_gaps, str.upper),
        loops.first_tags(source, 3),
        loops.label(source),
        loops.links_to(source, ("word", "none")),
        loops.generated_content(source),
        loops.has_rule_for_code(source),
        (survey.links, survey.verbatim, survey.for_outlook, survey.code),
        (survey.may_show_code, survey.has_nested_script),
    )


def test_both_builds_scan_a_page_alike():
    compiled, source = both_builds("html")
    chance = random.Random(1)
    for _ in range(5000):
        chosen = chance.choices(chance.sample(PIECES, chance.choice([6, 20, 50])), k=chance.randrange(40))
        page = "".join(chance.choice([piece, piece, piece.upper(), piece * 3]) for piece in chosen)
        max_gaps = chance.choice([1, 3, 100])
        assert scan(compiled, page, max_gaps) == scan(source, page, max_gaps), page
