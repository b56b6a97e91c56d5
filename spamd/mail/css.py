"""Reads the little of CSS that decides whether text can be seen. In doubt, it can."""

import re
from functools import lru_cache

# Red, green and blue. None is a colour that cannot be known, such as an image's.
Colour = tuple[int, int, int] | None
# "color" and "background" hold colours. Any other key holds whether that property has a hiding value.
Style = dict[str, bool | Colour]

WHITE, BLACK = (255, 255, 255), (0, 0, 0)
TINY_FONT_PIXELS = 3
OFF_SCREEN_PIXELS = -500
FAINT_OPACITY = 0.1
FAINT_CONTRAST = 24

_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "em": 16, "rem": 16, "%": 0.16, "in": 96, "cm": 38, "mm": 3.8, "vw": 8, "vh": 8}
_NAMED = {"white": WHITE, "black": BLACK, "snow": WHITE, "ivory": WHITE, "ghostwhite": WHITE, "whitesmoke": WHITE}
_NO_CHANGE = frozenset(["", "inherit", "unset", "none", "transparent", "currentcolor"])
_OFFSETS = frozenset("left right top margin-left margin-top".split())
_EXTENTS = frozenset("height max-height width max-width".split())
_REMOVING = frozenset("display opacity clip transform margin-left margin-top".split())
_COLOURS = frozenset("color background background-color background-image".split())
_OTHERS = frozenset("font font-size visibility overflow position text-indent".split())
_PROPERTIES = _OFFSETS | _EXTENTS | _REMOVING | _COLOURS | _OTHERS

_DECLARATION = re.compile(rf";\s*+((?:{'|'.join(sorted(_PROPERTIES, reverse=True))})\s*+:\s*+[^;!]{{0,40}}+)")
_COMMENT = re.compile(r"/\*[^*]*+(?:\*(?!/)[^*]*+)*+(?:\*/)?|<!--|-->")
_LENGTH = re.compile(r"(-?[0-9]*\.?[0-9]+)([a-z%]*)")
_HEX = re.compile(r"#?([0-9a-f]{6}|[0-9a-f]{3})")


def read_style(declarations: str) -> Style:
    """`declarations` is in lower case."""
    return dict(filter(None, map(_read_declaration, _DECLARATION.findall(f";{without_comments(declarations)}"))))


def passed_down(style: Style) -> Style:
    """What an element with this style gives to all that it holds. Nothing inside can undo "removed"."""
    if True not in style.values():
        return style
    hiding = {key for key, value in style.items() if value is True}
    if (
        hiding & _REMOVING
        or ("overflow" in hiding and hiding & _EXTENTS)
        or ("position" in hiding and hiding & _OFFSETS)
    ):
        return {"removed": True}
    return style


def is_legible(look: Style) -> bool:
    if look.get("removed") or look.get("font-size") or look.get("visibility") or look.get("text-indent"):
        return False
    ink, paper = look.get("color", BLACK), look.get("background", WHITE)
    if isinstance(ink, tuple) and isinstance(paper, tuple):
        return abs(ink[0] - paper[0]) + abs(ink[1] - paper[1]) + abs(ink[2] - paper[2]) > 2 * FAINT_CONTRAST
    return ink is not True


def without_comments(source: str) -> str:
    return _COMMENT.sub("", source) if "/*" in source or "<!--" in source else source


@lru_cache(maxsize=8192)  # mail repeats the same few declarations
def _read_declaration(declaration: str) -> tuple[str, bool | Colour] | None:
    name, _, value = declaration.partition(":")
    name, value = name.rstrip(), value.strip()
    if name == "color":
        clear = value == "transparent" or (
            value.startswith("rgba") and value.replace(" ", "").endswith((",0)", ",0.0)"))
        )
        return (name, True) if clear else None if value in _NO_CHANGE else (name, _colour(value))
    if name in _COLOURS:
        return None if value in _NO_CHANGE else ("background", _colour(value))
    if name in ("font", "font-size"):
        return _font_size(value)
    hides = _hides(name, value)
    return None if hides is None else (name, hides)


def _hides(name: str, value: str) -> bool | None:
    """None for a value that has no bearing on it."""
    if name in ("display", "visibility", "overflow"):
        return value in ("none", "hidden", "collapse")
    if name == "position":
        return value in ("absolute", "fixed", "relative") or None
    if name in ("clip", "transform"):
        return (
            value.replace("px", "").replace(",", "").replace(" ", "") in ("rect(0000)", "rect(1111)", "scale(0)")
            or None
        )
    pixels = _pixels(value)
    if name == "opacity":
        return pixels < FAINT_OPACITY
    if name in _EXTENTS:
        return pixels <= 1
    return pixels <= OFF_SCREEN_PIXELS


def _font_size(value: str) -> tuple[str, bool] | None:
    pixels = _pixels(value)
    relative = value.endswith(("em", "%")) and not value.endswith("rem")
    if value in _NO_CHANGE or (relative and TINY_FONT_PIXELS < pixels <= 32):
        return None
    return "font-size", 0 <= pixels <= TINY_FONT_PIXELS


def _pixels(value: str) -> float:
    length = _LENGTH.match(value)
    return float(length[1]) * _PIXELS[length[2]] if length and length[2] in _PIXELS else float("inf")


def _colour(value: str) -> Colour:
    if digits := _HEX.fullmatch(value):
        red, green, blue = bytes.fromhex(digits[1] if len(digits[1]) == 6 else "".join(2 * c for c in digits[1]))
        return red, green, blue
    if value.startswith("rgb") and "%" not in value:
        numbers = [float(number) for number, _ in _LENGTH.findall(value)]
        if len(numbers) >= 3 and numbers[3:] in ([], [1]):
            return int(numbers[0]), int(numbers[1]), int(numbers[2])
    return _NAMED.get(value)
