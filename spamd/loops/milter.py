"""Cuts what a mail server sends to a milter into packets. A message comes as two for each field of its header."""

import cython


def split_packets(data: bytes, most: cython.Py_ssize_t, colon: bytes) -> tuple[list[tuple[int, bytes]], bytes | None]:
    """The letter and data of each whole packet, and the rest. That is None at a length of 0, or of over `most`.

    Empty lists of macros are left out. A run of fields is one packet, in which each is its name, `colon`, its value
    and a NUL.
    """
    packets: list[tuple[int, bytes]] = []
    fields: list[bytes] = []
    size: cython.Py_ssize_t = len(data)
    at: cython.Py_ssize_t = 0
    length: cython.longlong = 1
    letter: cython.uchar
    while at + 4 <= size:
        length = data[at]
        length = ((length << 8 | data[at + 1]) << 8 | data[at + 2]) << 8 | data[at + 3]
        if not 0 < length <= most or length > size - at - 4:
            break
        letter = data[at + 4]
        if letter == ord("L"):
            fields.append(data[at + 5 : at + 4 + length].replace(b"\0", colon, 1))
        elif letter != ord("D") or length > 2:
            if fields:
                packets.append((ord("L"), b"".join(fields)))
                fields = []
            packets.append((letter, data[at + 5 : at + 4 + length]))
        at += 4 + length
    if fields:
        packets.append((ord("L"), b"".join(fields)))
    return packets, data[at:] if 0 < length <= most else None
