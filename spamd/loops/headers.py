"""Cuts a header into its fields (RFC 5322 2.2), and picks among them."""

from collections.abc import Callable, Iterable

from cython import Py_ssize_t, cfunc, declare, inline, uchar

# Most mail has the same few names. To find one here costs less than to cut it out, lower it and hash it.
_recent_names: list[bytes] = declare(list, [b""] * 1024)
_MAX_RECENT_NAME_BYTES = declare(Py_ssize_t, 64)


@cfunc
@inline
def _name_end(raw: bytes, at: Py_ssize_t, limit: Py_ssize_t) -> Py_ssize_t:
    while at < limit and 32 < raw[at] < 127 and raw[at] != ord(":"):
        at += 1
    return at


@cfunc
@inline
def _value_start(raw: bytes, start: Py_ssize_t, name_end: Py_ssize_t, limit: Py_ssize_t) -> Py_ssize_t:
    """After the colon, or 0 if the line is no field."""
    at: Py_ssize_t = name_end
    while at < limit and raw[at] in b" \t":
        at += 1
    return at + 1 if start < name_end and at < limit and raw[at] == ord(":") else 0


@cfunc
@inline
def _value_end(raw: bytes, at: Py_ssize_t, limit: Py_ssize_t) -> Py_ssize_t:
    """At the LF after the last folded line."""
    while True:
        while at < limit and raw[at] != 10:
            at += 1
        if at + 1 >= limit or raw[at + 1] not in b" \t":
            return at
        at += 1


@cfunc
def _name(raw: bytes, start: Py_ssize_t, end: Py_ssize_t) -> bytes:
    """In lower case."""
    size: Py_ssize_t = end - start
    slot: Py_ssize_t = (((size * 31 + raw[start]) * 31 + raw[start + size // 2]) * 31 + raw[end - 1]) & 1023
    name: bytes = _recent_names[slot]
    if len(name) == size:
        at: Py_ssize_t
        for at in range(size):
            byte: uchar = raw[start + at]
            if name[at] != (byte + 32 if ord("A") <= byte <= ord("Z") else byte):
                break
        else:
            return name
    name = raw[start:end].lower()
    if size <= _MAX_RECENT_NAME_BYTES:
        _recent_names[slot] = name
    return name


def fields_end(raw: bytes, at: Py_ssize_t, limit: Py_ssize_t) -> Py_ssize_t:
    """As in Postfix, the first line that is no field ends the header."""
    value: Py_ssize_t
    while value := _value_start(raw, at, _name_end(raw, at, limit), limit):
        at = min(_value_end(raw, value, limit) + 1, limit)
    return at


def split_fields(raw: bytes, at: Py_ssize_t, limit: Py_ssize_t) -> tuple[list[tuple[bytes, bytes]], int]:
    """Each field's name in lower case and its value without CRs, and where the fields end."""
    fields: list[tuple[bytes, bytes]] = []
    while True:
        name_end: Py_ssize_t = _name_end(raw, at, limit)
        start: Py_ssize_t = _value_start(raw, at, name_end, limit)
        if not start:
            return fields, at
        while start < limit and raw[start] in b" \t\r":
            start += 1
        end: Py_ssize_t = _value_end(raw, start, limit)
        value: bytes = raw[start : end - 1 if raw[end - 1] == 13 else end]
        fields.append((_name(raw, at, name_end), value.replace(b"\r", b"") if ord("\r") in value else value))
        at = min(end + 1, limit)


def values(fields: Iterable[tuple[bytes, bytes]], wanted: bytes) -> list[bytes]:
    name: bytes
    found = []
    for name, value in fields:
        if name == wanted:
            found.append(value)
    return found


def index_fields(
    fields: list[tuple[bytes, bytes]], is_left_out: Callable[[bytes], bool], name_bytes: Py_ssize_t
) -> tuple[list[tuple[bytes, bytes]], dict[bytes, bytes]]:
    """The fields that are kept, judged by so much of their names, and the first value of each name."""
    kept = []
    first_values: dict[bytes, bytes] = {}
    for field in fields:
        name: bytes = field[0]
        if not is_left_out(name if len(name) <= name_bytes else name[:name_bytes]):
            kept.append(field)
            first_values.setdefault(name, field[1])
    return kept, first_values
