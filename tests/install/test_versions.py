"""Both installs work on their lowest declared versions, and on the newest Python."""

import json

import pytest
from packaging.version import Version

from tests.install.environments import (
    ENDPOINT,
    FULL,
    UV,
    attempt,
    conda_python,
    declared,
    floor,
    installed,
    micromamba,
    project,
    run,
)
from tests.install.jobs import check_endpoint, check_main_job

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

OLDEST_PYTHON = project(FULL)["requires-python"].removeprefix(">=")


def install(python, *arguments):
    # Left to itself, uv reuses a wheel that it built from older source.
    run(*UV, "pip", "install", "--python", python, "--reinstall-package", "routerlab", *arguments)


def install_floors(python, source, folder):
    pins = folder / "lowest.txt"
    lowest = ["--resolution", "lowest-direct", "--output-file", pins]
    run(*UV, "pip", "compile", "--python", python, *lowest, source / "pyproject.toml")
    install(python, "--constraint", pins, source)
    # A floor that another package rules out would otherwise go untested.
    versions, required = installed(python), declared(source)
    got = {name: Version(versions[name]) for name in required}
    assert got == {name: Version(floor(each)) for name, each in required.items()}


def has_wheels(python_version):
    options = ["--python-version", python_version, "--only-binary", ":all:"]
    result = attempt(*UV, "pip", "compile", *options, ENDPOINT / "pyproject.toml")
    assert result.returncode == 0 or "No solution found" in result.stderr, result.stderr
    return result.returncode == 0


@pytest.fixture(scope="module")
def newest_python():
    """The newest Python of conda-forge for which the dependencies have been published."""
    builds = json.loads(micromamba("search", "--json", "python"))["result"]["pkgs"]
    minor = max(int(each["version"].split(".")[1]) for each in builds if each["version"] >= "3.")
    newest_first = (f"3.{each}" for each in range(minor, Version(OLDEST_PYTHON).minor, -1))
    return next(filter(has_wheels, newest_first))


def test_the_endpoint_works_on_its_floors(folder):
    python = conda_python(folder / "env", OLDEST_PYTHON)
    install_floors(python, ENDPOINT, folder)
    check_endpoint(python, folder)


def test_the_full_install_works_on_its_floors(folder):
    # PyPI's torch for Linux brings gigabytes of CUDA.
    torch = f"pytorch={floor(declared(FULL)['torch'])}=cpu*"
    python = conda_python(folder / "env", OLDEST_PYTHON, torch)
    install_floors(python, FULL, folder)
    check_main_job(python, folder)
    check_endpoint(python, folder)


def test_the_endpoint_works_on_the_newest_python(folder, newest_python):
    python = conda_python(folder / "env", newest_python)
    install(python, ENDPOINT)
    check_endpoint(python, folder)


def test_the_full_install_works_on_the_newest_python(folder, newest_python):
    python = conda_python(folder / "env", newest_python, "pytorch=*=cpu*")
    install(python, FULL)
    check_main_job(python, folder)
    check_endpoint(python, folder)
