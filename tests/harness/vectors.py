import numpy as np

from spamd.features.families import with_tokens
from spamd.features.tokens import Source


def vectorize(message):
    """Its tokens alone, without its sender and its signals."""
    return with_tokens(np.zeros(0, np.uint32), Source(message))
