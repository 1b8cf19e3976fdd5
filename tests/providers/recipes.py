"""The routes that docs/providers.md shows."""

import re
from pathlib import Path

import yaml

PAGE = Path(__file__).parents[2] / "docs/providers.md"
RECIPES = {
    name: route
    for block in re.findall(r"```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL)
    for name, route in yaml.safe_load(block).items()
}
