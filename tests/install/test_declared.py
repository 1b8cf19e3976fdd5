"""The lists of dependencies agree with the source and with one another."""

import ast
import re
import sys
from importlib.metadata import packages_distributions

from packaging.utils import canonicalize_name

from tests.install.environments import ENDPOINT, FULL, by_name, declared, project, run

NEEDED_WITHOUT_AN_IMPORT = {
    "httptools",  # uvicorn's parser
    "jupyterlab",
    "onnx",  # these two are for torch's converter
    "onnxscript",
    "uvloop",  # uvicorn's event loop
}


def imported_modules():
    for file in (FULL / "routerlab").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_what_is_declared_is_what_the_source_imports():
    # `compression` is in the standard library from Python 3.14, in place of `backports.zstd`.
    not_packages = sys.stdlib_module_names | {"routerlab", "compression", "backports"}
    modules = {name.partition(".")[0] for name in imported_modules()} - not_packages
    providers = packages_distributions()
    packages = {canonicalize_name(providers.get(module, [module])[0]) for module in modules}
    assert set(declared(FULL)) == packages | NEEDED_WITHOUT_AN_IMPORT | {"backports-zstd"}


def test_the_endpoint_is_the_same_project_with_fewer_dependencies():
    endpoint, full = project(ENDPOINT), project(FULL)
    assert endpoint["name"] == full["name"]
    assert endpoint["version"] == f"{full['version']}+serve"
    assert endpoint["requires-python"] == full["requires-python"]
    assert set(endpoint["dependencies"]) < set(full["dependencies"])


def test_the_lock_meets_each_requirement_under_its_marker():
    locked = by_name((FULL / "requirements.lock").read_text().splitlines())
    for name, requirement in declared(FULL).items():
        (pin,) = locked[name].specifier
        assert pin.version in requirement.specifier, name
        assert locked[name].marker == requirement.marker, name


def test_make_lock_puts_the_markers_back(tmp_path):
    lock = (FULL / "requirements.lock").read_text()
    (tmp_path / "frozen.txt").write_text(re.sub(";.*", "", lock))
    (pip := tmp_path / "pip").write_text("#!/bin/sh\ncat frozen.txt")
    pip.chmod(0o755)
    run("make", "--file", FULL / "Makefile", "lock", "BIN=.", cwd=tmp_path)
    assert (tmp_path / "requirements.lock").read_text() == lock
