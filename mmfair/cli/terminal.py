"""The one way out to the terminal."""

from __future__ import annotations

import sys

import click


def visible(text: str) -> str:
    """Spell out control characters, which would let a cell of a file rewrite the screen."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(*lines: str, err: bool = False) -> None:
    """Print each line as it is, so that it can be searched for."""
    encoding = getattr(sys.stderr if err else sys.stdout, "encoding", None) or "utf-8"
    for line in lines:
        click.echo(visible(line).encode(encoding, "backslashreplace").decode(encoding), err=err)
