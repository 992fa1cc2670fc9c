"""One folder for each release. Never rewrite one."""

import json
from pathlib import Path

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))


def surface_of(release):
    return json.loads((release / "surface.json").read_text())
