"""The postmaster's pages of held mail: search, show, release and purge. Purging destroys mail, so it asks first."""

import logging
from contextlib import suppress
from functools import partial

from flask import Blueprint, abort, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug import Response

from spamd.errors import ModelUnavailable, SpamdError
from spamd.mail.decoding import decode_text
from spamd.mail.headers import header_end
from spamd.monitoring.held import reasons_for
from spamd.monitoring.wording import counted
from spamd.protocols.release_notices import disposal_sentences
from spamd.quarantine.index import HeldQuery
from spamd.quarantine.owners import Choice, chosen_by
from spamd.quarantine.store import NotHeld
from spamd.scan.explanation import explain
from spamd.web.context import go_back, judge, settings, store
from spamd.web.held_mail import (
    SHOWN_CHARACTERS,
    Attempt,
    chosen_ids,
    contents,
    open_index,
    page_of,
    quarantine,
    release_each,
    release_one,
    told,
)
from spamd.web.submissions import Acknowledgement, Notice, act_once, page_values

log = logging.getLogger("spamd")
pages = Blueprint("quarantine", __name__, url_prefix="/quarantine")
pages.context_processor(page_values)

_MAX_DETAILS = 50


@pages.get("")
def index() -> str:
    text, recipient, sender, subject, before = (
        request.args.get(name, "").strip() for name in ("q", "recipient", "sender", "subject", "before")
    )
    with open_index() as held:
        rows, older = page_of(held, HeldQuery(text, recipient, sender, subject, before=before))
        count = held.count()
    return render_template(
        "quarantine.html",
        rows=rows,
        older=older,
        count=count,
        recipient=recipient,
        is_search=bool(text or recipient or sender or subject),
        days=settings().actions.quarantine_days,
    )


@pages.get("/<held_id>")
def show(held_id: str) -> ResponseReturnValue:
    try:
        held, raw = quarantine().read(held_id)
    except NotHeld:
        past = list(disposal_sentences(quarantine().fate(held_id).disposals))
        return render_template("held_gone.html", past=past), 200 if past else 404
    except SpamdError as error:
        abort(404, f"{error}.")
    held_for, weights = held.fate.held_for, None
    with suppress(ModelUnavailable):
        judgement = judge()(raw, held_for[0] if len(held_for) == 1 else "", held.envelope.sender.address)
        weights = explain(judgement, store().model(), settings().scoring.rule)
    return render_template(
        "held.html",
        held=held,
        past=list(disposal_sentences(held.fate.disposals)),
        why=reasons_for(store(), held, raw),
        weights=weights,
        header=decode_text(raw[: min(header_end(raw), SHOWN_CHARACTERS)]).replace("\r\n", "\n").rstrip(),
        **contents(held, raw),
    )


@pages.post("/release")
def release_chosen() -> Response:
    def attempt(held_id: str) -> Attempt:
        return told(release_one(held_id, _choice(held_id), "the web page"))

    return act_once(lambda: release_each(chosen_ids(), attempt), _back())


@pages.post("/purge")
def purge() -> ResponseReturnValue:
    """`through` means that message and all older ones, which spares mail that came after the page was drawn."""
    through = request.form.get("through", "")
    ids = [held_id for held_id in quarantine().ids() if held_id <= through] if through else chosen_ids()
    if "confirmed" in request.form or not ids:
        return act_once(lambda: _purge(ids), _back())
    return render_template("purge.html", count=len(ids), chosen=[] if through else ids, through=through, back=_back())


def _purge(ids: list[str]) -> Acknowledgement:
    if not ids:
        text = "Nothing is left to purge." if request.form.get("through") else "Tick the messages to purge first."
        return Acknowledgement(Notice("warn", text))
    held, recipient, spared = quarantine(), _recipient(), []
    with held.in_bulk():
        for held_id in ids:
            try:
                if recipient:
                    held.purge_for(held_id, _choice(held_id)(held.fate(held_id).held_for))
                else:
                    held.remove(held_id)
            except NotHeld:
                fate = held.fate(held_id)
                state = f"is not held for {recipient}" if fate.held_for else "was no longer held"
                spared.append(Notice("warn", " ".join([f"{held_id} {state}.", *disposal_sentences(fate.disposals)])))
            except (SpamdError, OSError) as error:
                spared.append(Notice("bad", f"{held_id} was not purged: {error}."))
            else:
                log.info(f"quarantine={held_id} purged from the web page")
    purged = f"Purged {counted(len(ids) - len(spared), 'message')}{f' for {recipient}' if recipient else ''}."
    return Acknowledgement(Notice("warn" if spared else "good", purged), spared[:_MAX_DETAILS], max(ids))


def _recipient() -> str:
    return request.form.get("recipient", "").strip()


def _choice(held_id: str) -> Choice:
    """Those whom the list was narrowed to, or whose button was pressed."""
    if not _recipient():
        return tuple
    return partial(chosen_by, [_recipient()], quarantine().members(held_id), users=settings().users)


def _back() -> str:
    return go_back(".index").location or url_for(".index")
