"""Applies one lesson to the table."""

from math import sqrt

import numpy as np
from numpy.typing import NDArray

from spamd.features.sender_entries import Proof
from spamd.features.signal_entries import read_signal_entries
from spamd.features.vector import Family
from spamd.model import own_reports, perceptron
from spamd.model.cells import MAX_EVICTION_COUNTER, Cells, FeatureTable
from spamd.model.channels import ChannelHistory
from spamd.model.keyed_rows import Registers
from spamd.model.label_noise import check_label
from spamd.model.parameters import PARAMETERS as P
from spamd.model.reading import Reading
from spamd.model.senders import Sender, SenderHistory
from spamd.model.signal_points import SignalReading
from spamd.model.tally import Tally
from spamd.model.threshold import note_step, threshold
from spamd.model.user_weights import distinctive_inputs
from spamd.model.users import User
from spamd.model.values import SPAM_POINTS, Example

# The entries of a vector that a lesson may change, if not all.
_Mask = NDArray[np.bool_] | None
_HEADER_FAMILIES = (Family.SENDER_GRAM, Family.HEADER_SHAPE, Family.HEADER_GRAM, Family.TRAIT)


def apply(features: FeatureTable, registers: Registers, tally: Tally, example: Example) -> None:
    """Within an update of the table."""
    sender = Sender(example.vector)
    history = SenderHistory(registers, sender)
    if example.has_tokens:
        _learn_tokens(features, registers, tally, example, sender, history)
        tally.count(example, 1)
    elif example.origin == "report" and example.user:
        User(registers, example.user).note_lesson(0)
    if example.origin == "report":
        own_reports.note_message(registers, example.vector, example.user, example.spam)
        if example.user:
            own_reports.note_sender(registers, example, sender, history)
    history.count(example, 1)


def take_back(features: FeatureTable, registers: Registers, tally: Tally, example: Example, successor: Example) -> None:
    """Removes a lesson's counts. Its perceptron step stays, for its successor to outweigh."""
    sender = Sender(example.vector)
    SenderHistory(registers, sender).count(example, -1)
    if example.origin == "report":  # the two copies may differ
        own_reports.note_message(registers, example.vector, example.user, successor.spam)
    if not example.has_tokens:
        return
    ChannelHistory(registers, read_signal_entries(example.vector)[1]).count(tally, example, sender.proof, -1)
    cells = features.draft(example.vector)
    counts = np.sort(cells.counts()[0 if example.spam else 1][cells.found])
    # A lesson that was disbelieved or personal added less than 1, and its rarest features show how much.
    added = min(float(counts[len(counts) // 20]), 1) if len(counts) else 1
    tally.add_mass(example.spam, cells.count(example.spam, -added))
    if not successor.has_tokens:  # nothing will outweigh the step, so it goes wherever no other lesson had a part
        cells.weights[~cells.counts().any(axis=0)] = 0
    cells.store(features.table, claim=0)
    tally.count(example, -1)


def _learn_tokens(
    features: FeatureTable, registers: Registers, tally: Tally, example: Example, sender: Sender, history: SenderHistory
) -> None:
    cells = features.draft(example.vector)
    reading = Reading(cells.vector, cells.rows, tally)
    signals = SignalReading(registers, tally, example.vector, history)
    signal_points = sum(signals.points.values())
    token_points = SPAM_POINTS * (1 + reading.evidence - threshold(tally)) if tally.totals().ready else 0
    user = User(registers, example.user) if example.user and example.origin != "guess" else None
    weight, margin = 1.0, 0.0
    if example.origin == "report":
        margin = P.kind_margin * min((tally.ham_mass + 1) / (tally.spam_mass + 1), 1)
    shared_mask: _Mask = None
    own_mask: _Mask = None
    if example.spam and (user or example.origin == "report"):
        # Where good mail comes under the same name, only what no good mail has had is held against the message.
        foreign = (reading.rates[1] == 0) & (reading.families != Family.SENDER_GRAM)
        if history.is_shared:
            shared_mask = own_mask = foreign
        elif history.is_impersonated or (user and sender.may_pose_as_colleague(example.user)):
            # A forger has borrowed only the header.
            shared_mask = own_mask = foreign | ~np.isin(reading.families, _HEADER_FAMILIES)
        if user and history.is_established:
            own_mask = foreign
    elif user and not example.spam and sender.proof != Proof.PROVEN:
        # The name would let any forger in. The user's word on the sender covers mail that is built like this one.
        shared_mask = own_mask = ~reading.names_sender()
    if user:
        contradiction = _contradiction(tally, example.spam, reading.evidence)
        user.note_lesson(contradiction)
        weight = 0 if example.spam and history.outweighs(example.user) else user.shared_weight
        margin += P.contradiction_margin * contradiction
        margin /= 1 + user.contradictions / P.half_margin_contradictions
    if example.origin != "guess":  # silence is kept only where it agrees with the score
        signals.learn(example.spam, token_points - signals.caution(token_points) + signal_points, weight)
    if not example.spam or weight >= 0.5:
        signals.history.count(tally, example, sender.proof, 1)
    if weight:
        if shared_mask is not None:
            cells = features.draft(example.vector[shared_mask])
        _teach_everyone(tally, example, cells, reading, weight, shared_mask)
        tally.slots_used += cells.store(features.table, claim=1)
    if example.origin == "report" or user:
        # The tokens make up for whatever else would put the next such message on the wrong side.
        against = signals.unfamiliarity * P.max_caution - signal_points if example.spam else signal_points
        margin += min(max(against / SPAM_POINTS, 0), P.max_error)
        _enforce_report_margin(features, tally, example, user, P.report_margin + margin, own_mask)


def _contradiction(tally: Tally, spam: bool, evidence: float) -> float:
    """How sure the model is of the opposite, from 0 to 1."""
    if not tally.totals().ready:
        return 0
    sure_ham = P.sure_ham + P.sure_ham_for_little_ham / sqrt(tally.ham_mass + 1)
    beyond = sure_ham - evidence if spam else evidence - threshold(tally) - P.sure_spam
    return min(max(beyond / P.sure_ramp, 0), 1)


def _teach_everyone(tally: Tally, example: Example, cells: Cells, reading: Reading, weight: float, mask: _Mask) -> None:
    """`reading` is of the whole vector, and `cells` of the entries in the mask."""
    spam, origin = example.spam, example.origin
    belief = check_label(tally, spam, reading.evidence) if origin == "import" else 1
    if spam:
        goal = P.imported_spam_goal if origin == "import" else P.reported_spam_goal
        error = min(max(goal - reading.evidence, 0), P.max_error)
    else:
        error = max(min(P.ham_goal - reading.evidence, 0), -P.max_error)
    error *= P.guess_step if origin == "guess" else weight * max(belief, P.least_step)
    if error:
        cells.weights += perceptron.step(reading.inputs if mask is None else reading.inputs[mask], error)
    note_step(tally, spam, error * reading.likeness_to_ham() if error and mask is None else 0)
    tally.add_mass(spam, cells.count(spam, weight * belief))
    if origin == "guess":
        tally.guess_budget = max(tally.guess_budget - 1, 0)
    elif spam:
        tally.guess_budget = min(tally.guess_budget + int(weight * P.guesses_per_spam), P.max_guess_budget)


def _enforce_report_margin(
    features: FeatureTable, tally: Tally, example: Example, user: User | None, margin: float, mask: _Mask
) -> None:
    """Takes any step that is missing for mail like this to be judged as reported, for the user or for everyone."""
    cells = features.draft(example.vector)
    reading = Reading(cells.vector, cells.rows, tally)
    excess = reading.evidence - threshold(tally)
    inputs = distinctive_inputs(reading)
    if user:
        cells = features.draft(user.salted(example.vector))
        excess += float(inputs @ cells.weights)
    error = max(margin - excess, 0) if example.spam else min(-margin - excess, 0)
    if error:
        # A whole step on the few features of a mask could make any one of them decide.
        cells.weights += perceptron.step(inputs, error, 0) if mask is None else perceptron.step(inputs * mask, error)
        tally.slots_used += cells.store(features.table, claim=MAX_EVICTION_COUNTER)
