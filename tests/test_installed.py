"""The package as a user installs it, used from outside the checkout."""

import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
USE = """
import json, sys, urllib.request
import routerlab as rl

study = rl.compare(rl.load_example())
study.report("report.html")
study.export("router")
question = {"type": "choice", "criteria": {"code": "Programming", "food": "Cooking"}}
kev = rl.Kev.load("starter", "float32")
reply = kev.answer({"state": "Fix my SQL", "questions": {"q": question}})
text = "What is the capital of Peru?"
body = json.dumps({"messages": [{"role": "user", "content": text}]}).encode()
with study.serve() as server:
    served = json.load(urllib.request.urlopen(server.url + "/route", body))
print(json.dumps({
    "home": rl.__file__,
    "kev": reply["answers"]["q"]["choice"],
    "served": served["route"],
    "saved": rl.load_router("router").route(text).model,
}))
"""


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def check_use(python, folder):
    found = json.loads(run(python, "-c", USE, cwd=folder))
    assert Path(found["home"]).is_relative_to(folder)
    assert found["kev"] == "code"
    assert found["served"] == found["saved"]
    run(python, "-m", "routerlab", "--notebooks", "lab", cwd=folder)
    copied = sorted(file.name for file in folder.glob("lab/notebooks/*"))
    assert copied == sorted(file.name for file in ROOT.glob("notebooks/*.ipynb"))
    (edited := folder / "lab/notebooks" / copied[0]).write_text("mine")
    run(python, "-m", "routerlab", "--notebooks", "lab", cwd=folder)
    assert edited.read_text() == "mine"


def test_a_built_wheel_works_outside_the_checkout(tmp_path):
    """Only routerlab is installed anew; the slow test installs its dependencies too."""
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT, cwd=tmp_path)
    venv.create(tmp_path / "env")
    python, wheel = tmp_path / "env/bin/python", next(tmp_path.glob("*.whl"))
    run(
        sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel, cwd=tmp_path
    )
    packages = next(tmp_path.glob("env/lib/*/site-packages"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    check_use(python, tmp_path)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_pip_installs_it_from_git_with_all_that_it_needs(tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    python, lock = tmp_path / "env/bin/python", ROOT / "requirements.lock"
    run(python, "-m", "pip", "install", "--constraint", lock, f"git+{ROOT.as_uri()}", cwd=tmp_path)
    check_use(python, tmp_path)
