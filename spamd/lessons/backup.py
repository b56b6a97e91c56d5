"""Copies of the lesson log. A backup is itself a lesson log in one SQLite file, whichever database it came from."""

import time
from contextlib import closing
from itertools import islice
from pathlib import Path

from spamd.errors import Damaged, SpamdError
from spamd.lessons.log import LessonLog, Progress
from spamd.state.files import sync_folder, unique_name
from spamd.state.folder import StateFolder
from spamd.state.sqlite import companions

_BATCH = 256


def back_up(log: LessonLog, path: Path, progress: Progress | None = None) -> int:
    """Returns the number of lessons. An earlier file at `path` is replaced only by a whole backup."""
    draft = path.with_name(f".{path.name}.{unique_name()}")
    try:
        with closing(LessonLog.open(draft)) as copy:
            count = copy.replace(log.everything(progress), log.head().capacity)
        draft.rename(path)
    finally:
        for file in companions(draft):
            file.unlink(missing_ok=True)
    sync_folder(path.parent)
    return count


def restore(
    log: LessonLog, state: StateFolder, path: Path, progress: Progress | None = None
) -> tuple[int, Path | None]:
    """Replaces the log's lessons. Returns their number, and where the lessons that were there have been kept."""
    with closing(_open_existing(path)) as backup:
        try:
            for _ in backup.everything():
                pass  # nothing changes unless the whole backup can be read
        except Damaged as error:
            raise SpamdError(f"{path} is not a whole backup of spamd's; nothing was changed") from error
        kept = _keep_present_lessons(log, state)
        return log.replace(backup.everything(progress), backup.head().capacity), kept


def merge(log: LessonLog, path: Path, progress: Progress | None = None) -> tuple[int, int]:
    """Adds the lessons in another log's file. Returns how many were new, and how many were known."""
    outcomes = []
    with closing(_open_existing(path)) as source:
        if not log.head().position:
            log.resize(source.head().capacity)
        lessons = source.everything(progress)
        while batch := list(islice(lessons, _BATCH)):
            outcomes += log.append(batch, late=True)
    return len(outcomes) - outcomes.count("known"), outcomes.count("known")


def _open_existing(path: Path) -> LessonLog:
    if not path.is_file():
        raise SpamdError(f"{path} does not exist or is not a file")
    return LessonLog.open(path)


def _keep_present_lessons(log: LessonLog, state: StateFolder) -> Path | None:
    stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{unique_name()[-4:]}"
    try:
        if not log.head().position:
            return None
        kept = state.path / f"lessons-replaced-{stamp}.sqlite"
        back_up(log, kept)
    except Damaged:
        if log.name != str(state.lessons):
            raise
        log.close()
        kept = state.path / f"lessons-damaged-{stamp}.sqlite"
        for file, new_name in zip(companions(state.lessons), companions(kept), strict=True):
            if file.exists():
                file.rename(new_name)
    return kept
