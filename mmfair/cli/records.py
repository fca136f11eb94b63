"""What a command ran on, and its results as JSON. docs/json.md has the layout."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from mmfair.auditing import Audit
from mmfair.auditing.review import Review, stamp
from mmfair.cli.paths import File, input_files
from mmfair.cli.terminal import say
from mmfair.core.files import digest, replacing

LAYOUT_VERSION = 1


def settings() -> dict[str, object]:
    """The running command's flags that have a value, besides its files."""
    ctx = click.get_current_context()
    flags = (
        (p.opts[0], ctx.params.get(p.name or ""))
        for p in ctx.command.params
        if not isinstance(p.type, File)
    )
    return {
        flag.lstrip("-"): value
        for flag, value in flags
        if value not in (None, [], ()) and value is not False
    }


def inputs() -> list[tuple[str, str]]:
    """The name and SHA-256 of each file that the running command reads."""
    return [digest(path) for path in input_files() if path.is_file()]


def rows(table: pd.DataFrame | None) -> list[dict[str, Any]] | None:
    return None if table is None else table.reset_index().to_dict("records")


def of_audit(audit: Audit) -> dict[str, Any]:
    spot = audit.blind_spot
    return {
        "verdict": audit.verdict,
        "gap_verdict": audit.gap_verdict,
        "markdown_verdict": audit.markdown_verdict,
        "counts": audit.counts,
        "findings": audit.findings(),
        "cautions": audit.cautions,
        "caveats": audit.caveats,
        "sets": rows(audit.to_frame()),
        "markdowns": rows(audit.markdowns() if audit.checks else None),
        "overlap": rows(audit.overlap() if audit.checks else None),
        "balance": rows(audit.balance() if audit.checks else None),
        "blind_spots": rows(audit.main_blind_spots),
        "large_blind_spot": bool(spot and spot.large),
    }


def of_review(review: Review) -> dict[str, Any]:
    content = {
        "people": len(review.before.scores),
        "verdict": review.final.verdict,
        "audit": of_audit(review.before) | {"break_even": rows(review.before.break_even())},
        "impact": rows(review.impact),
        "panel": rows(review.panel),
    }
    if found := review.solution:
        figures = {
            name: getattr(found, name)
            for name in ("status", "solver", "loss", "lower_bound", "gap")
        }
        content["repair"] = figures | {"prices": rows(found.prices.to_frame())}
        content |= {
            "harms": [harm._asdict() for harm in review.harms],
            "audit_after": of_audit(review.final),
        }
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    header = {"format": "mmfair-result", "version": LAYOUT_VERSION, **stamp()}
    command = {
        "command": click.get_current_context().command.name,
        "settings": settings(),
        "inputs": [{"name": name, "sha256": sha256} for name, sha256 in inputs()],
    }
    with replacing(path) as draft:
        draft.write_text(
            json.dumps(_plain(header | command | content), indent=1, allow_nan=False) + "\n",
            "utf-8",
        )
    say(f"Wrote {path}.")


def _plain(value: Any) -> Any:
    """JSON has neither NaN nor infinity, so both are null."""
    if isinstance(value, dict):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not np.isfinite(value) else value
