"""Private files that survive a crash. What root creates goes to the folder's owner, so sudo locks no daemon out."""

import errno
import fcntl
import glob
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path


def make_folder(path: Path) -> None:
    if not path.is_dir():
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            _give_to_folder_owner(descriptor, path)
        finally:
            os.close(descriptor)
        sync_folder(path.parent)


def create_private(path: Path, *, for_folder_owner: bool = True) -> int:
    """Opens a file that must not exist yet."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    if for_folder_owner:
        _give_to_folder_owner(descriptor, path)
    return descriptor


def unique_name() -> str:
    """Names sort by time, and are valid in a Maildir."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    return f"{seconds}.M{nanoseconds // 1000:06}R{os.urandom(6).hex()}"


def draft_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.{unique_name()}")


def remove_drafts(folder: Path, name: str) -> None:
    """Those that a killed process left for the file `name`."""
    for draft in folder.glob(f".{glob.escape(name)}.[0-9]*.M[0-9]*R*"):
        draft.unlink(missing_ok=True)


def write_durably(
    path: Path,
    pieces: Iterable[bytes | memoryview],
    draft_folder: Path | None = None,
    *,
    set_access: Callable[[int, Path], None] | None = None,
) -> None:
    """On return the whole file is on disk. On failure `path` is as it was.

    The file has no name until it is whole, so a killed writer leaves no part of it. It is private and belongs to the
    folder's owner, unless `set_access` is given: that gets its descriptor and `path`.
    """
    draft = draft_path((draft_folder or path.parent) / path.name)
    try:
        try:
            descriptor = os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, 0o600)
        except OSError as error:
            if error.errno != errno.EOPNOTSUPP:  # NFS has no unnamed files
                raise
            descriptor = create_private(draft, for_folder_owner=False)
        with open(descriptor, "wb") as file:
            file.writelines(pieces)
            file.flush()
            (set_access or _give_to_folder_owner)(descriptor, path)
            os.fsync(descriptor)
            if not draft.exists():
                # Python follows the link only if it is given a src_dir_fd, which an absolute path then overrides.
                os.link(f"/proc/self/fd/{descriptor}", draft, src_dir_fd=descriptor)
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def try_lock(path: Path) -> int | None:
    """The descriptor that holds the lock until it is closed, or None if someone else holds it."""
    try:
        descriptor = os.open(path, os.O_DIRECTORY) if path.is_dir() else create_private(path)
    except FileExistsError:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def identity(path: Path) -> tuple[int, int] | None:
    """Changes when another file takes the path."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _give_to_folder_owner(descriptor: int, path: Path) -> None:
    if os.geteuid() == 0:
        folder = path.parent.stat()
        os.fchown(descriptor, folder.st_uid, folder.st_gid)
