"""Reports and plots, as files."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from mmfair.auditing.review import Review
from mmfair.cli.terminal import say
from mmfair.core.files import replacing
from mmfair.search.finding import Findings
from mmfair.search.markdowns import HiddenMarkdowns


def write_page(
    path: Path,
    review: Review,
    title: str,
    notes: list[str],
    search: Findings | None = None,
    hidden: HiddenMarkdowns | None = None,
) -> None:
    from mmfair.report.page import render  # loads matplotlib

    with replacing(path) as draft:
        draft.write_text(render(review, title, notes, search, hidden), "utf-8", "replace")
    say(f"Wrote {path}. Open it in a browser.")


def write_plot(path: Path, draw: Callable[..., object], result: object) -> None:
    from matplotlib.figure import Figure  # slow to import, and most commands draw nothing

    figure = Figure(figsize=(8, 5), layout="constrained")
    draw(result, ax=figure.subplots())
    with replacing(path) as draft:
        figure.savefig(draft, dpi=150)
    say(f"Wrote {path}.")
