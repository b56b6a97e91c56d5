import numpy as np

from spamd.features.vector import from_bytes, to_bytes


def test_a_stored_vector_is_little_endian():
    assert to_bytes(np.array([1, 0x0A0B0C0D], np.uint32)) == b"\1\0\0\0\x0d\x0c\x0b\x0a"
    assert from_bytes(b"\1\0\0\0").tolist() == [1]
