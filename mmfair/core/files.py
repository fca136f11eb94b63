"""Writing a file whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import file_digest
from pathlib import Path
from shutil import copyfileobj, copymode
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary file of the same name, which replaces ``path`` if nothing goes wrong.

    An open stream, such as /dev/stdout, is added to and not replaced.
    """
    name, stream = Path(path).name, is_stream(Path(path))
    target = Path(path) if stream else resolved(Path(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {name}: there is no folder {target.parent}.")
    try:
        with TemporaryDirectory(dir=None if stream else target.parent, prefix=".mmfair-") as folder:
            draft = Path(folder, name)
            yield draft
            if stream:
                with draft.open("rb") as source, target.open("ab") as sink:
                    copyfileobj(source, sink)
                return
            if target.exists():
                copymode(target, draft)
            draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise type(error)(f"{path} could not be written: {error.strerror or error}.") from None


def resolved(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    if any(os.path.islink(part) for part in (target, *target.parents)):
        raise OSError(f"{path} is a loop of links. Give another name.")
    return target


def is_stream(path: Path) -> bool:
    return path.parent == Path("/dev/fd") or is_open_as(path, 1) or is_open_as(path, 2)


def is_open_as(path: Path, descriptor: int) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    return False


def digest(path: Path) -> tuple[str, str]:
    """The file's name and SHA-256."""
    with path.open("rb") as file:
        return path.name, file_digest(file, "sha256").hexdigest()
