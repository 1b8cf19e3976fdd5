"""Small inputs on which routerlab once gave a wrong result."""

import json
from pathlib import Path

CASES = Path(__file__).parent / "cases"


def case(name):
    return json.loads((CASES / f"{name}.json").read_text(encoding="utf-8"))
