"""Applies one lesson to the table."""

import numpy as np

from spamd.model import perceptron
from spamd.model.cells import MAX_HOLD, Cells, FeatureTable
from spamd.model.doubt import check_label
from spamd.model.reading import Reading
from spamd.model.tally import Tally
from spamd.model.threshold import note_step, threshold
from spamd.model.users import User
from spamd.model.values import Example

# The evidence that the perceptron aims for. Ham is held further from the threshold than spam.
SPAM_GOAL = 0.6
REPORTED_SPAM_GOAL = 0.5
HAM_GOAL = -1.1
MAX_ERROR = 1.0
# The share of a whole step that a guess takes, and that even a disbelieved label takes, lest the model lock in.
GUESS_STEP = 0.65
LEAST_STEP = 0.12
# A reported message ends up at least this far on its side of the threshold.
REPORT_CLEARANCE = 0.3
# The model is sure of ham below this evidence, and of spam this far above the threshold.
SURE_HAM = -0.4
SURE_SPAM = 0.5
# Each spam that someone taught pays for so many guesses, and only so many can be saved up.
GUESSES_PER_SPAM = 100
MAX_GUESS_BUDGET = 3000


def apply(features: FeatureTable, tally: Tally, example: Example) -> None:
    """Within an update of the table."""
    cells = features.draft(example.vector)
    reading = Reading(cells, tally)
    user = User(features.table, example.user) if example.user and example.origin != "guess" else None
    if not user or user.note_lesson(_contradicts(tally, example.spam, reading.evidence)):
        _teach_everyone(features, tally, example, cells, reading)
    if example.origin == "report" or user:
        _insist(features, tally, example, user)
    tally.count(example, 1)


def take_back(features: FeatureTable, tally: Tally, example: Example) -> None:
    """Removes a lesson's counts. Its perceptron step stays, for the lesson that replaces it to outweigh."""
    cells = features.draft(example.vector)
    counts = np.sort(cells.counts()[0 if example.spam else 1][cells.found])
    # A lesson that was doubted or personal added less than 1, and its rarest features show how much.
    added = min(float(counts[len(counts) // 20]), 1) if len(counts) else 1
    tally.add_mass(example.spam, cells.count(example.spam, -added))
    cells.store(features.table, grip=0)
    tally.count(example, -1)


def _contradicts(tally: Tally, spam: bool, evidence: float) -> bool:
    is_opposite = evidence < SURE_HAM if spam else evidence > threshold(tally) + SURE_SPAM
    return is_opposite and tally.totals().ready


def _teach_everyone(features: FeatureTable, tally: Tally, example: Example, cells: Cells, reading: Reading) -> None:
    spam, origin = example.spam, example.origin
    belief = check_label(tally, spam, reading.evidence) if origin == "import" else 1
    if spam:
        error = min(max((SPAM_GOAL if origin == "import" else REPORTED_SPAM_GOAL) - reading.evidence, 0), MAX_ERROR)
    else:
        error = max(min(HAM_GOAL - reading.evidence, 0), -MAX_ERROR)
    error *= GUESS_STEP if origin == "guess" else max(belief, LEAST_STEP)
    if error:
        cells.weights += perceptron.step(reading.inputs, error)
    note_step(tally, spam, error and error * reading.likeness_to_ham())
    tally.add_mass(spam, cells.count(spam, belief))
    tally.slots_used += cells.store(features.table, grip=1)
    if origin == "guess":
        tally.guess_budget = max(tally.guess_budget - 1, 0)
    elif spam:
        tally.guess_budget = min(tally.guess_budget + GUESSES_PER_SPAM, MAX_GUESS_BUDGET)


def _insist(features: FeatureTable, tally: Tally, example: Example, user: User | None) -> None:
    """If the message is not yet judged as it was reported, takes the step that is missing: in the user's own weights
    if there is a user, and else in everyone's."""
    cells = features.draft(example.vector)
    reading = Reading(cells, tally)
    excess = reading.evidence - threshold(tally)
    if user:
        cells = features.draft(user.salted(example.vector))
        excess += float(reading.inputs @ cells.weights)
    error = max(REPORT_CLEARANCE - excess, 0) if example.spam else min(-REPORT_CLEARANCE - excess, 0)
    if error:
        cells.weights += perceptron.step(reading.inputs, error, softness=0)
        tally.slots_used += cells.store(features.table, grip=MAX_HOLD)
