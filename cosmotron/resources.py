"""Where the bundled data folders lie: inside an installed wheel, or beside a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent

CONSTRAINTS = _ROOT / "constraints"
DESIGNS = _ROOT / "designs"
SIM = _ROOT / "sim"
MACHINES = SIM / "machines"
TEMPLATES = _ROOT / "templates"
