"""Sets Jinja up for the bundled templates."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2


def environment(folder: Path, filters: Mapping[str, Any], **options: Any) -> jinja2.Environment:
    """An undefined name is an error, and a line that holds only a tag leaves nothing behind."""
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **options,
    )
    made.filters |= filters
    return made
