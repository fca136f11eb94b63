"""A loss as a saved file holds it. A loaded model predicts without it, so a name will do."""

from __future__ import annotations

from typing import Any

from mmfair.model import Huber, Loss


def loss_to_state(loss: str | Loss) -> Any:
    return vars(loss) if type(loss) is Huber else str(loss)


def loss_from_state(saved: Any) -> str | Loss:
    return Huber(**saved) if isinstance(saved, dict) else saved
