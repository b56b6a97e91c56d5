import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from spamd.mail.html import MAX_TAGS, NOTED_TAGS, read_html

HIDING = [
    '<div style="display:none">{}</div>',
    "<DIV STYLE='DISPLAY : NONE !important'>{}</DIV>",
    '<div style="display:/* x */none">{}</div>',
    '<div style="display&#58;none">{}</div>',
    '<div title="a > b" style=display:none><div>{}</div><p style="display:block">{}</p></div>',
    "<p hidden>{}</p>",
    "<template>{}</template>",
    '<span style="visibility:hidden">{}</span>',
    '<span style="font-size:0">{}</span>',
    '<span style="font-size:1px"><b style="font-size:100%">{}</b></span>',
    '<span style="font: 0.05em serif">{}</span>',
    '<span style="opacity:0.01">{}</span>',
    '<span style="color:transparent">{}</span>',
    '<span style="color:rgba(0, 0, 0, 0)">{}</span>',
    "<font color=white>{}</font>",
    '<p style="color:#fefefe">{}</p>',
    '<p style="color:rgb(255, 255, 255)">{}</p>',
    '<table bgcolor="#003366"><tr><td style="color:#036">{}</td></tr></table>',
    '<div style="position:absolute; left:-9999px">{}</div>',
    '<div style="text-indent:-100em">{}</div>',
    '<div style="max-height:0; overflow:hidden">{}</div>',
    '<style>.a, .b {{ display: none }}</style><div class="c b">{}</div>',
    '<div id="x">{}</div><style>#x {{ font-size: 1px }}</style>',
    '<style>.a {{ display: block }} .b {{ display: none }}</style><p class="b a">{}</p>',
    "<style><!-- p.a {{ color: #fff }} --></style><p class=a>{}</p>",
    "<style>@media screen {{ .a {{ display: none }} }}</style><p class=a>{}</p>",
    "<style>@media print {{ b {{ color: red }} }} .a {{ display: none }}</style><p class=a>{}</p>",
    '<style>.a {{ display: none !important }}</style><p class=a style="display:block">{}</p>',
]
SHOWING = [
    '<table><tr><td style="font-size:0px"><div style="font-size:13px">{}</div></td></tr></table>',
    '<style>.copy {{ font-size: 14px }}</style><div style="font-size:0"><p class="copy">{}</p></div>',
    '<style>.row p {{ font-size: 14px }}</style><div class="row" style="font-size:0"><p>{}</p></div>',
    '<div style="font-size:0"><font size=2>{}</font></div>',
    '<div style="visibility:hidden"><p style="visibility:visible">{}</p></div>',
    '<table><tr><td bgcolor="navy"><font color=white>{}</font></td></tr></table>',
    '<div style="background:url(sky.png)"><p style="color:#fff">{}</p></div>',
    "<style>body {{ background: #111 }}</style><body><p style=color:white>{}</p></body>",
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
    '<style>.a {{ display: none }} .b {{ display: block }}</style><p class="b a">{}</p>',
    '<style>p.b {{ display: block }} .a {{ display: none }}</style><p class="b a">{}</p>',
    "<style>.row p {{ font-size: 14px }} .a {{ font-size: 0 }}</style><div class=row><p class=a>{}</p></div>",
    f"<{'x' * 31}hidden>{{}}",
    "<p:x hidden></p:x>{}",
    "<head hidden><title>unclosed head</title><body>{}",
    "<style>@media (max-width: 480px) {{ .wide {{ display: none }} }}</style><p class=wide>{}</p>",
    "<style>@media (max-width: 480px) {{ .a {{ display: block !important }} }}</style><p class=a hidden>{}</p>",
    "<style>.menu .a {{ display: none }}</style><p class=a>{}</p>",
    '<style>.a {{ display: none }}</style><p class=a style="display:block">{}</p>',
]


@pytest.mark.parametrize("place", HIDING)
def test_text_that_no_reader_sees_is_hidden(place):
    page = read_html("before " + place.format("padding", "padding") + " after")
    assert page.shown.split() == ["before", "after"]
    assert set(page.hidden.split()) == {"padding"}


@pytest.mark.parametrize("place", SHOWING)
def test_text_that_a_reader_sees_is_never_hidden(place):
    assert read_html(place.format("pitch")).shown.split() == ["pitch"]


@pytest.mark.parametrize(
    "between",
    [
        "<!-- a > b -->",
        "<b></b>",
        "<made-up>",
        "<i hidden>x</i>",
        "<i style=font-size:0>x</i>",
        "<script>a<b</script>",
        "<i hidden> </i>",
        "<i hidden><br></i>",
    ],
)
def test_markup_inside_a_word_does_not_split_it(between):
    assert read_html(f"<p>win{between}ner</p><p>now</p>").shown.split() == ["winner", "now"]


def test_character_references_are_read_however_they_are_padded():
    assert read_html(f"&#102;&#x72;&#{'0' * 5000}101;e&nbsp;&amp; &eacute;&bogus;").shown == "free\xa0& é&bogus;"


def test_tags_leave_out_what_is_removed_and_what_a_script_holds():
    page = read_html('<A HREF="x">a</A><div hidden><img src=y></div><script>words</script>')
    assert page.tags == ['a HREF="x"']


def test_links_are_noted_after_other_tags_have_had_their_share():
    page = read_html("".join(f"<p id={number}>" for number in range(100)) + "<a href=x>" * 100 + "<img src=y>")
    assert page.tags == [*(f"p id={number}" for number in range(NOTED_TAGS)), "a href=x", "img src=y"]


def test_text_after_the_last_tag_that_is_read_counts_as_shown():
    assert read_html("<br>" * MAX_TAGS + "<p hidden>the<br>pitch</p>").shown.split() == ["the", "pitch"]


@pytest.mark.parametrize(
    "piece", ["<div>", "<", "<b ", "</p>", "<td><b>", "<!--", "<style>", "<style>a{", '<a b="', "&#1", "&a", "<li><i>"]
)
def test_a_flood_of_one_piece_of_markup_is_read_to_the_end(piece):
    assert read_html("pitch " + piece * 200_000).shown.startswith("pitch ")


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


_NESTING = (
    "<p> <p|hidden> </p> <div> <div|hidden> </div> <ul> </ul> <span|hidden> </span> <blockquote> </blockquote> * *"
)


@given(st.lists(st.sampled_from(_NESTING.split()), max_size=25))
def test_badly_nested_tags_hide_no_word_that_a_browser_shows(pieces):
    source = "<body>" + "".join(f" w{at} " if piece == "*" else piece for at, piece in enumerate(pieces))
    tree = LexborHTMLParser(source.replace("|", " "))
    for node in reversed(tree.css("[hidden]")):
        node.decompose()
    assert set(tree.body.text().split()) <= set(read_html(source.replace("|", " ")).shown.split())
