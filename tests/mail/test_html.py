import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from spamd.mail.html import MAX_TAGS, NOTED_TAGS, read_html
from tests.harness.browser import shown_text

SHOWING = [
    '<table><tr><td style="font-size:0px"><div style="font-size:13px">{}</div></td></tr></table>',
    '<style>.copy { font-size: 14px }</style><div style="font-size:0"><p class="copy">{}</p></div>',
    '<style>.row p { font-size: 14px }</style><div class="row" style="font-size:0"><p>{}</p></div>',
    '<div style="font-size:0"><font size=2>{}</font></div>',
    '<div style="visibility:hidden"><p style="visibility:visible">{}</p></div>',
    '<table><tr><td bgcolor="navy"><font color=white>{}</font></td></tr></table>',
    '<div style="background:url(sky.png)"><p style="color:#fff">{}</p></div>',
    "<style>body { background: #111 }</style><body><p style=color:white>{}</p></body>",
    '<div style="background:#000"><table><tr><td></div><font color=white>{}</font></table></div>',
    '<p style="color:white"><a href="https://example.org">{}</a></p>',
    '<div style="max-height:0">{}</div>',
    '<div style="left:-9999px">{}</div>',
    '<div style="overflow:hidden; line-height:0; min-height:0">{}</div>',
    '<p title="hidden style=display:none" aria-hidden="true">{}</p>',
    '<img style="display:none" src="pixel.gif">{}',
    '<p style="display:none">unclosed<p>{}',
    '<ul><li style="display:none">unclosed<li>{}</ul>',
    "<table><tr><td hidden>unclosed<td>{}</table>",
    "<table><tr hidden><td>unclosed<tr><td>{}</table>",
    "<div><span hidden>unclosed</div>{}",
    "<h1 hidden>misclosed</h2>{}",
    "<td hidden>{}</td>",
    '<text="#ffffff">{}',
    "<b<style>{}",
    "<style></title><!--</style>{}",
    "<title></title-x><!--</title>{}",
    "<textarea><b hidden></textarea>{}",
    "<iframe><p>{}</p></iframe>",
    "<xmp>{}",
    "<x<title>{}",
    "<style<b>{}",
    '<style>.a { display: none } .b { display: block }</style><p class="b a">{}</p>',
    '<style>p.b { display: block } .a { display: none }</style><p class="b a">{}</p>',
    "<style>.row p { font-size: 14px } .a { font-size: 0 }</style><div class=row><p class=a>{}</p></div>",
    "<" + "x" * 31 + "hidden>{}",
    "<p:x hidden></p:x>{}",
    "<head hidden><title>unclosed head</title><body>{}",
    "<style>@media (max-width: 480px) { .wide { display: none } }</style><p class=wide>{}</p>",
    "<style>@media (max-width: 480px) { .a { display: block !important } }</style><p class=a hidden>{}</p>",
    "<style>.menu .a { display: none }</style><p class=a>{}</p>",
    '<style>.a { display: none }</style><p class=a style="display:block">{}</p>',
    "<style media=print>p { display: none }</style><p>{}</p>",
    '<div style="height:0;padding-bottom:30%;overflow:hidden">{}</div>',
    '<table><tr><td style="height:0;overflow:hidden">{}</td></tr></table>',
    '<span style="max-height:0;overflow:hidden">{}</span>',
    '<div style="margin-left:-500px;padding-left:500px">{}</div>',
    '<div style="display:block!important;display:none">{}</div>',
    "<style>body { background: #000 }</style><p style=color:#fff>{}</p>",
    '<p style="color:transparent;background:red;background-clip:text">{}</p>',
    '<!doctype html><style>.Note { display: none }</style><p class="note">{}</p>',
    '<a b=c="d>{} "',
    '<a ="b>{} "',
    "<![CDATA[ <!-- > {}",
    "<!--<style>--><textarea>{}</textarea>",
    "<svg><style/><text y=20>{}</text></svg>",
    "<svg><style><p>{}",
    "<svg><text y=20><![CDATA[{}]]></text></svg>",
    '<style style="display:block">{}</style>',
    "<style>script { display: block }</style><body><script>{}</script>",
    "<style>head, title { display: block }</style><title>{}</title>",
    "<style>p::after { content: '{}' }</style><p></p>",
    '<img src="missing.png" alt="{}">',
    "<input type=submit value={}>",
    "<!--[if mso]><p>{} for Outlook</p><![endif]-->",
    "<a>menu</a><a style='display:block'>{}</a>",
    "<br>" * 20_000 + "{}",
    "<br>" * 5 * MAX_TAGS + "{}",
    "<b>.</b> " * MAX_TAGS + "<p hidden>{}</p>",
    "<b" + " a=b" * 1000 + "> {}",
    "<b" + " a" * 1000 + ' c="<!--"> {}',
    "<script><!--<script></script><!--</script> {}",
    "<style>* { display: block }</style><script>{}</script>",
    "<xmp><{}></xmp>",
    "<plaintext></plaintext><!-- {}",
]


@pytest.mark.parametrize("place", SHOWING, ids=range(len(SHOWING)))
def test_text_that_some_reader_sees_is_always_read(place):
    assert "pitch" in re.findall(r"\w+", read_html(place.replace("{}", "pitch")).shown)


def test_no_generated_page_shows_a_word_in_chromium_that_is_not_read():
    chance = random.Random(1)
    pieces = [piece for place in SHOWING if len(place) < 200 for piece in re.findall(r"<[^<>]*>|[^<]+", place)]
    pages = [
        "".join(f" w{at}x " if at % 3 == 2 else chance.choice(pieces).replace("{}", "") for at in range(30))
        for _ in range(150)
    ]
    seen = [set(re.findall(r"w\d+x", text)) for text in shown_text(pages)]
    assert sum(map(len, seen)) > 500
    assert [
        page
        for page, words in zip(pages, seen, strict=True)
        if words - set(re.findall(r"w\d+x", read_html(page).shown))
    ] == []


@pytest.mark.parametrize(
    "between", ["<!-- a > b <p> -->", "<b></b>", "<made-up>", "<script>a<b</script>", "<b title='<p> '>"]
)
def test_markup_inside_a_word_does_not_split_it(between):
    assert read_html(f"<p>win{between}ner</p><p>now</p>").shown.split() == ["winner", "now"]


@pytest.mark.parametrize("before", ["", "<b>.</b>" * MAX_TAGS, "&zwnj;" * 50_000, "<svg><title/></svg>"], ids=range(4))
@pytest.mark.parametrize("word", ["win<b>n</b><!---->er", "&#119;inner", "win\0ner", "win<b style='margin:0'>ner</b>"])
def test_a_word_is_whole_whatever_comes_before_it(before, word):
    assert read_html(f"{before}<p>{word}</p><p>now</p>").shown.split()[-2:] == ["winner", "now"]


def test_a_single_hidden_letter_in_a_word_has_the_page_read_without_it():
    assert "winner" in read_html("<p>win<i hidden>x</i>ner " + "news " * 20).hidden


@pytest.mark.parametrize(
    "hiding", ["hidden", 'style="display:none"', "STYLE='FONT-SIZE: 0PX'", 'style="opacity:0"', 'style="color:#FFF"']
)
def test_a_page_with_hidden_letters_in_its_words_is_also_read_without_them(hiding):
    page = read_html(f"<p>win<i {hiding}>agenda</i>ner <i {hiding}>minutes</i></p><p>now</p>")
    assert (page.shown.split(), page.hidden.split()) == (["winagendaner", "minutes", "now"], ["winner", "now"])


def test_a_hidden_preview_line_does_not_have_the_page_read_twice():
    assert read_html("<p hidden>This week</p><p>" + "news " * 20).hidden == ""


def test_character_references_are_read_however_they_are_padded():
    assert read_html(f"&#102;&#x72;&#{'0' * 5000}101;e&nbsp;&amp; &eacute;&bogus;").shown == "free\xa0& é&bogus;"


def test_tags_leave_out_what_a_comment_or_a_script_holds():
    assert read_html('<A HREF="x">a</A><!-- <b> --><script><i></script>').tags == ['A HREF="x"']


def test_links_are_noted_after_other_tags_have_had_their_share():
    page = read_html("".join(f"<p id={number}>" for number in range(100)) + "<a href=x>" * 100 + "<img src=y>")
    assert page.tags == [*(f"p id={number}" for number in range(NOTED_TAGS)), "a href=x", "img src=y"]


@pytest.mark.parametrize(
    "piece", ["<div>", "<", "<b ", "</p>", "<td><b>", "<!--", "<style>", "<style>a{", '<a b="', "&#1", "&a", "<li><i>"]
)
def test_a_flood_of_one_piece_of_markup_is_read_to_the_end(piece):
    assert read_html("pitch " + piece * 200_000).shown.startswith("pitch")


_PIECES = """<p> </p> <div> </div> <b> </b> <span> </span> <ul> <li> </ul> <br> <!--x--> <!-- --> <a|title="a>b"> </a>
    <b<style> <titles>
    <style>p{}</style> <script>1<2</script> &amp; &#65; &lt; <|3 > " ' = one two"""


@given(st.lists(st.sampled_from([piece.replace("|", " ") for piece in _PIECES.split()]), max_size=25))
def test_a_page_that_hides_nothing_has_the_text_that_a_browser_finds(pieces):
    source = "<body>" + "".join(pieces)
    tree = LexborHTMLParser(source)
    tree.strip_tags(["style", "script"])
    assert "".join(read_html(source).shown.split()) == "".join(tree.body.text().split())


_RAW = (
    "<style> </style> <title> </title> <textarea> </textarea> <xmp> </XMP|> <iframe> </iframe> <!-- --> <b < </ > ' ="
)


@given(st.lists(st.sampled_from(_RAW.split()), max_size=8))
def test_no_mix_of_comments_and_raw_text_hides_a_word_that_a_browser_shows(pieces):
    source = "<body>" + "".join(pieces).replace("|", " ") + " pitch "
    tree = LexborHTMLParser(source)
    tree.strip_tags(["style", "title", "iframe"])
    assert "pitch" in read_html(source).shown or "pitch" not in tree.body.text()
