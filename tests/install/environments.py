"""Fresh Python environments, and programs run in them."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

FULL = Path(__file__).parents[2]
ENDPOINT = FULL / "serve"
UV = [sys.executable, "-m", "uv"]


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def by_name(lines):
    """Return these requirements, parsed, under their packages' normalised names."""
    return {canonicalize_name(each.name): each for each in map(Requirement, lines)}


def declared(folder):
    return by_name(project(folder)["dependencies"])


def floor(requirement):
    (version,) = [each.version for each in requirement.specifier if each.operator == ">="]
    return version


def variables():
    """Return the environment's variables, without the one that could lead to the checkout."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def attempt(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, env=variables(), capture_output=True, text=True)


def run(*command, cwd=None):
    result = attempt(*command, cwd=cwd)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def installed(python):
    """Return the version of each package in this interpreter's environment."""
    packages = json.loads(run(*UV, "pip", "list", "--format", "json", "--python", python))
    return {canonicalize_name(each["name"]): each["version"] for each in packages}


def micromamba(*arguments):
    if not shutil.which("micromamba"):
        pytest.skip("micromamba, which provides other Pythons and a CPU build of torch, is absent")
    return run("micromamba", *arguments, "--override-channels", "--channel", "conda-forge")


def conda_python(folder, version, *packages):
    """Create an environment from conda-forge, and return its interpreter."""
    micromamba("create", "--yes", "--prefix", folder, f"python={version}", *packages)
    return folder / "bin/python"
