"""Writing a file whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import file_digest
from os import PathLike
from pathlib import Path
from shutil import copymode
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a temporary file of the same name, which replaces ``path`` if nothing goes wrong."""
    path = Path(path).resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path.name}: there is no folder {path.parent}.")
    with TemporaryDirectory(dir=path.parent, prefix=".mmfair-") as folder:
        temporary = Path(folder, path.name)
        yield temporary
        if path.exists():
            copymode(path, temporary)
        temporary.replace(path)


def digest(path: Path) -> tuple[str, str]:
    """The file's name and SHA-256."""
    with path.open("rb") as file:
        return path.name, file_digest(file, "sha256").hexdigest()
