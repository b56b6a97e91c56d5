"""Cuts the value of a structured header field into words (RFC 5322 3.2), and groups those of an address list (3.4)."""

from collections.abc import Callable

import cython


def tokens(value: bytes, specials: bytes) -> tuple[list[bytes], bool]:
    """Atoms, quoted strings with their quotes, and each of the `specials` alone, but no comments.

    Also tells whether the value is well formed. What follows a quote or a bracket that never closes is read as atoms.
    """
    found: list[bytes] = []
    kinds = _kinds.get(specials) or _kinds.setdefault(specials, _byte_kinds(specials))
    start: cython.Py_ssize_t = 0
    at: cython.Py_ssize_t = 0
    while at < len(value):
        byte: cython.uchar = value[at]
        if byte == ord('"') or byte == ord("("):
            end: cython.Py_ssize_t = _closed_at(value, at)
            if not end:
                _add_atoms(found, value, start, len(value), kinds)
                return found, False
            _add_atoms(found, value, start, at, kinds)
            if byte == ord('"'):
                found.append(value[at:end])
            start = at = end
        else:
            at += 2 if byte == ord("\\") else 1
    _add_atoms(found, value, start, len(value), kinds)
    return found, True


# For each set of specials, of which the callers have a handful.
_kinds: dict[bytes, bytes] = {}


def _byte_kinds(specials: bytes) -> bytes:
    """For each byte: s for a special, a space for what only parts atoms, and a for what they are made of."""
    return b"".join([b"s" if byte in specials else b" " if byte in b' \t\n\r\f\v"()' else b"a" for byte in range(256)])


@cython.cfunc
def _closed_at(value: bytes, at: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """The end of the quoted string or the comment that opens here, or 0 if it has none. Comments nest."""
    is_quoted: cython.bint = value[at] == ord('"')
    depth: cython.Py_ssize_t = 1
    at += 1
    while at < len(value):
        byte: cython.uchar = value[at]
        at += 2 if byte == ord("\\") else 1
        if is_quoted:
            depth -= byte == ord('"')
        else:
            depth += (byte == ord("(")) - (byte == ord(")"))
        if not depth:
            return at
    return 0


@cython.cfunc
def _add_atoms(
    found: list[bytes], value: bytes, start: cython.Py_ssize_t, end: cython.Py_ssize_t, kinds: bytes
) -> None:
    at: cython.Py_ssize_t
    for at in range(start, end):
        byte: cython.uchar = value[at]
        kind: cython.uchar = kinds[byte]
        if kind != ord("a"):
            if start < at:
                found.append(value[start:at])
            start = at + 1
            if kind == ord("s"):
                found.append(value[at:start])
    if start < end:
        found.append(value[start:end])


@cython.ccall
def unquoted(token: bytes) -> bytes:
    if not token or token[0] != ord('"'):
        return token
    pieces: list[bytes] = []
    start: cython.Py_ssize_t = 1
    at: cython.Py_ssize_t = 1
    end: cython.Py_ssize_t = len(token) - 1
    while at < end - 1:
        if token[at] == ord("\\"):
            pieces.append(token[start:at])
            at += 1
            start = at
        at += 1
    pieces.append(token[start:end])
    return b"".join(pieces)


def mailboxes(words: list[bytes], most: cython.Py_ssize_t, spell: Callable[[bytes], str]) -> list[tuple[bytes, str]]:
    """The undecoded name and the address of each. The specials of the `words` are <>,;:@.

    `spell` decodes an address, and gives nothing for what is none.
    """
    found: list[tuple[bytes, str]] = []
    outside: list[bytes] = []
    inside: list[bytes] = []
    is_inside: cython.bint = False
    has_brackets: cython.bint = False
    word: bytes
    for word in [*words, b">", b","]:
        mark: cython.uchar = word[0]
        if mark == ord("<") or mark == ord(">"):
            if is_inside and _add_addresses(found, outside, inside, most, spell):
                outside, has_brackets = [], True
            inside, is_inside = [], mark == ord("<")
        elif is_inside:
            inside.append(word)
        elif _is_separator(word):
            if not has_brackets:
                _add_addresses(found, [], outside, most, spell)
            outside, has_brackets = [], False
        else:
            outside.append(word)
        if len(found) >= most:
            break
    return found


@cython.cfunc
def _add_addresses(
    found: list[tuple[bytes, str]],
    name: list[bytes],
    words: list[bytes],
    most: cython.Py_ssize_t,
    spell: Callable[[bytes], str],
) -> cython.bint:
    """Tells whether the `words` hold any. The first gets the name."""
    before: cython.Py_ssize_t = len(found)
    start: cython.Py_ssize_t = 0
    has_at: cython.bint = False
    end: cython.Py_ssize_t
    for end in range(1, len(words) + 1):
        if end < len(words) and _touch(words[end - 1], words[end]):
            has_at = has_at or words[end] == b"@"
            continue
        if has_at and len(found) < most and (address := spell(_joined(words[start:end], b""))):
            found.append((_joined(name, b" ") if len(found) == before else b"", address))
        start, has_at = end, False
    return len(found) > before


@cython.cfunc
def _touch(before: bytes, word: bytes) -> cython.bint:
    """Words that touch at a dot or an @ are one address: the obsolete syntax allows spaces and comments there."""
    last: cython.uchar = before[len(before) - 1]
    first: cython.uchar = word[0]
    touches: cython.bint = last == ord("@") or last == ord(".") or first == ord("@") or first == ord(".")
    return touches and not _is_separator(before) and not _is_separator(word)


@cython.cfunc
def _is_separator(word: bytes) -> cython.bint:
    mark: cython.uchar = word[0]
    return mark == ord(",") or mark == ord(";") or mark == ord(":")


@cython.cfunc
def _joined(words: list[bytes], space: bytes) -> bytes:
    return space.join([unquoted(word) for word in words])
