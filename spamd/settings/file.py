"""Reads the settings file. Anything wrong raises SpamdError with the line, the key and the cause.

Only YAML's structure is used. Each value is read from its text by the type of its setting, so YAML never guesses a
type and never constructs an object.
"""

import os
import re
from pathlib import Path
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, Literal, Union, get_args, get_origin

import msgspec
import webencodings

from spamd.errors import SpamdError
from spamd.settings.schema import Settings
from spamd.settings.values import Section

if TYPE_CHECKING:
    import yaml

SYSTEM_FILE = Path("/etc/spamd-filter/config.yaml")

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# What YAML refuses or misreads, where people see a space. A tab that indents stays an error: its width is unknown.
_BLANKS = re.compile(r"[\xa0\u202f]|(?<=\S) *\t[ \t]*|[ \t]+(?=[\r\n]|\Z)")
_NOTHING = ("", "~", "null", "none")


def find_settings_file(given: Path | None) -> Path | None:
    if named := given or os.environ.get("SPAMD_CONFIG"):
        return Path(named).absolute()
    return SYSTEM_FILE if os.path.exists(SYSTEM_FILE) else None


def read_settings_file(path: Path | None) -> bytes:
    try:
        return path.read_bytes() if path else b""
    except OSError as error:
        raise SpamdError(f"cannot read the settings file {path}: {error.strerror}") from error


def load_settings(path: Path | None) -> Settings:
    return parse_settings(read_settings_file(path), path)


def parse_settings(content: bytes, path: Path | None = None) -> Settings:
    """Relative paths in `content` start at the folder of `path`."""
    if not content:
        return Settings()
    import yaml

    path = path or Path("settings")
    text, _ = webencodings.decode(content, "utf-8")  # or as its byte-order mark says
    try:
        root = yaml.compose(_BLANKS.sub(" ", text), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        # Not str(error): it quotes the line, which may hold the database's password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "indent with spaces" if "\\t" in str(error.problem) else "quote values that hold : * @ [ or #"
        raise SpamdError(f"{path}, line {line}: not valid YAML: {error.problem} ({hint})") from None
    except yaml.YAMLError as error:
        raise SpamdError(f"{path} is not UTF-8 text ({str(error).splitlines()[0]}); save it as UTF-8") from None
    settings: Settings = Settings() if root is None or _is_empty(root) else _Reader(path).read(root, Settings, "")
    return settings


def _is_empty(node: "yaml.Node") -> bool:
    return node.id == "scalar" and not node.style and node.value.lower() in _NOTHING  # type: ignore[attr-defined]


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self, node: "yaml.Node", kind: Any, key: str) -> Any:
        if get_origin(kind) in (Union, UnionType):
            kind = next(choice for choice in get_args(kind) if choice is not NoneType)
        if isinstance(kind, type) and issubclass(kind, Section):
            return self._section(node, kind, key)
        if get_origin(kind) is dict:
            names, targets = get_args(kind)
            return {
                self.read(name, names, key): self.read(value, targets, key) for name, value in self._pairs(node, key)
            }
        if get_origin(kind) is tuple:
            return self._list(node, get_args(kind)[0], key)
        if not isinstance(node.value, str):
            raise self._error(node, f"{key}: expected a single value; quote it if it starts with [ or {{")
        return self._value(node, node.value.strip(), kind, key)

    def _section(self, node: "yaml.Node", kind: type[Section], key: str) -> Section:
        given: dict[str, Any] = {}
        prefix = f"{key}." if key else ""
        for name_node, value in self._pairs(node, key):
            name = _plain(name_node)
            if name not in kind.__annotations__:
                # A value that lost the space after its colon is part of the name, and may be a secret.
                name = name.partition(":")[0]
                raise self._error(name_node, f"{prefix}{name} is not a setting; did you mean {_nearest(prefix, name)}?")
            if not _is_empty(value):
                given[name] = self.read(value, kind.__annotations__[name], prefix + name)
        try:
            return kind(**given)
        except ValueError as error:
            raise SpamdError(f"{self._path}: {error}") from None

    def _pairs(self, node: "yaml.Node", key: str) -> list[tuple["yaml.Node", "yaml.Node"]]:
        if node.id != "mapping":  # type: ignore[attr-defined]
            raise self._error(
                node, f"{key or 'the file'}: expected lines of 'name: value', with a space after the colon"
            )
        seen = set()
        for name, _ in node.value:
            if _plain(name) in seen:
                raise self._error(name, f"{key}{'.' if key else ''}{_plain(name)} is set twice")
            seen.add(_plain(name))
        return list(node.value)

    def _list(self, node: "yaml.Node", kind: Any, key: str) -> tuple[Any, ...]:
        if node.id == "sequence":  # type: ignore[attr-defined]
            return tuple(self.read(item, kind, key) for item in node.value if not _is_empty(item))
        if not isinstance(node.value, str):
            raise self._error(node, f"{key}: expected a list")
        # Folder names may hold spaces; addresses, domains and networks cannot.
        items = re.split(r"[,\n]" if kind is str else r"[,;\s]", node.value)
        return tuple(self._value(node, item.strip(), kind, key) for item in items if item.strip())

    def _value(self, node: "yaml.Node", text: str, kind: Any, key: str) -> Any:
        if "\N{REPLACEMENT CHARACTER}" in text:
            raise self._error(node, f"{key}: this is not UTF-8; save the file as UTF-8")
        if text.startswith(tuple("“”„‘’")):
            raise self._error(node, f"{key}: use plain quotes, not typographic ones")
        try:
            if hasattr(kind, "parse"):
                return kind.parse(text)
            if kind is Path:
                return self._path.absolute().parent / os.path.expanduser(text)
            if kind is bool:
                return _TRUTH[_choose(text, tuple(_TRUTH))]
            if get_origin(kind) is Literal:
                return _choose(text, get_args(kind))
            return text if kind is str else msgspec.convert(_number(text), kind, strict=False)
        except (ValueError, msgspec.ValidationError) as error:
            cause = str(error).replace("Expected `int`, got `float`", "expected a whole number").replace("`", "")
            raise self._error(node, f"{key}: {cause[0].lower()}{cause[1:]}, not {text!r}") from None

    def _error(self, node: "yaml.Node", problem: str) -> SpamdError:
        return SpamdError(f"{self._path}, line {node.start_mark.line + 1}: {problem}")


def _plain(name: "yaml.Node") -> str:
    text = str(name.value).strip().lower()
    return text if "@" in text else text.replace("-", "_")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError("expected a number, with a point before any decimals") from None


def _choose(text: str, choices: tuple[str, ...]) -> str:
    choice = text.lower().replace("_", "-").replace(" ", "-")
    if choice not in choices:
        raise ValueError(f"expected one of {', '.join(choices)}")
    return choice


def flatten(section: Section | None = None, prefix: str = "") -> dict[str, object]:
    """Every setting's full key and its value in `section`, which by default holds the defaults."""
    found: dict[str, object] = {}
    for name, value in msgspec.structs.asdict(section or Settings()).items():
        found |= flatten(value, f"{prefix}{name}.") if isinstance(value, Section) else {prefix + name: value}
    return found


def _nearest(prefix: str, name: str) -> str:
    from difflib import SequenceMatcher

    def likeness(key: str) -> float:
        section, _, last = key.rpartition(".")
        return SequenceMatcher(None, name, last if "." not in name else key).ratio() + 0.2 * (section == prefix[:-1])

    keys = list(flatten())
    return max([*keys, *Settings.__annotations__], key=likeness)
