"""Every public name has an example in its docstring, and every example runs."""

import doctest
import importlib
import inspect
from pathlib import Path

import pytest

import routerlab as rl
from routerlab.evaluation.advice.situation import Situation
from routerlab.lab.working_point import WorkingPoint
from tests.collecting.scripted import adder, scripted
from tests.experiment.mirrors import serving, small_copy

ROOT = Path(__file__).parents[1]
WITH_EXAMPLES = sorted(
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for file in ROOT.glob("routerlab/**/*.py")
    if ">>> " in file.read_text(encoding="utf-8")
)


@pytest.fixture(scope="module")
def comparison():
    return rl.compare(rl.load_example())._comparison


def add_or_judge(request):
    """Answer a sum. The model called judge rates the reply instead, and knows 999 is wrong."""
    if request["model"] != "judge":
        return adder(request)
    return "Rating: 1" if "999" in request["messages"][-1]["content"] else "Rating: 5"


@pytest.fixture
def urls(tmp_path_factory, monkeypatch):
    """A provider of models and a mirror of RouteLLM's repository, both on loopback."""
    copy = small_copy(tmp_path_factory.mktemp("mirror"), monkeypatch)
    with scripted(add_or_judge) as provider, serving(copy) as mirror_url:
        yield {"url": provider.url, "mirror_url": mirror_url}


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_a_modules_examples_run(name, comparison, urls, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(importlib.import_module(name)):
        study = rl.Study(WorkingPoint(comparison, Situation()))
        test.globs |= {"rl": rl, "study": study} | urls
        runner.run(test)
    assert runner.tries and not runner.failures


def public_names():
    for name in rl.__all__:
        yield name, (value := getattr(rl, name))
        if inspect.isclass(value):
            for member, function in inspect.getmembers(value, inspect.isfunction):
                if not member.startswith("_") and function.__module__.startswith("routerlab"):
                    yield f"{name}.{member}", function


def test_every_public_function_and_class_has_an_example():
    assert [name for name, value in public_names() if ">>> " not in (value.__doc__ or "")] == []


def test_a_router_shows_only_its_options_and_its_documented_names():
    shown = {name for name in dir(rl.KNNRouter().fit(rl.load_example())) if name[0] != "_"}
    options = {"k", "cost_weight", "rule", "encoder"}
    assert shown == options | {"fit", "route", "predict", "estimate", "at", "models", "curve"}
