"""How the perceptron learns."""

from spamd.model.cells import Floats
from spamd.model.parameters import PARAMETERS as P


def step(inputs: Floats, error: float, softness: float = P.step_softness) -> Floats:
    """The passive-aggressive rule PA-II (Crammer and others, 2006): w += error × x / (|x|² + softness)."""
    return inputs * (error / (float(inputs @ inputs) + softness or 1))
