"""The C++ headers that are the same for every design."""

import textwrap
from collections.abc import Sequence

from cosmotron import templating
from cosmotron.formats import functions
from cosmotron.formats.quadratics import Parabola
from cosmotron.resources import SIM, TEMPLATES


def library_headers() -> dict[str, str]:
    """The text of each, by its path inside `hls/`. The functions' tables are the numpy model's."""
    folder = TEMPLATES / "hls"
    files = {
        path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8")
        for path in sorted(folder.glob("*/*.h"))
    }
    files["csim/memory_timing.h"] = (SIM / "memory_timing.h").read_text(encoding="utf-8")
    environment = templating.environment(folder, {"entries": _entries})
    tables = environment.get_template("include/cosmotron_tables.h.j2")
    return files | {"include/cosmotron_tables.h": tables.render(functions=functions)}


def _entries(table: Sequence[int | Parabola]) -> str:
    entries = (x if isinstance(x, int) else f"{{{x.value},{x.slope},{x.curve}}}" for x in table)
    return "\n    ".join(textwrap.wrap(", ".join(map(str, entries)), 96))
