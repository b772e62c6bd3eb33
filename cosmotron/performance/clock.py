"""How a mapping's shape lengthens the clock period."""

from __future__ import annotations

from typing import Any

import numpy as np

_MODEST_WIDTH = 128


def period(width: Any, pes: Any, fill: Any) -> Any:
    """Against that of a small design. One operand fans out to a whole PE."""
    return np.maximum(width / _MODEST_WIDTH, 1) ** 0.02
