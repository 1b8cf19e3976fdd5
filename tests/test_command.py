"""From a log to an export, in a shell."""

import json
import subprocess
import sys

import pytest

import routerlab as rl
from tests.collecting.scripted import adder, completion, scripted


def command(folder, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "routerlab", *arguments], cwd=folder, capture_output=True, text=True
    )


@pytest.fixture
def folder(tmp_path):
    """Holds a log of 200 sums at a cent each, one a minute."""
    lines = (
        {
            "timestamp": 1_800_000_000 + 60 * n,
            "request": {
                "model": "large",
                "messages": [{"role": "user", "content": f"What is {n} plus {7 * n}?"}],
            },
            "response": completion(str(8 * n)),
            "cost": 0.01,
        }
        for n in range(200)
    )
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return tmp_path


def test_a_log_becomes_advice_and_an_export(folder):
    def script(request):
        return "Better: tie" if request["model"] == "referee" else f"It is {adder(request)}."

    with scripted(script) as server:
        (folder / "models.yaml").write_text(
            f"models:\n  medium: {{target: '{server.url}', price: {{call: 0.001}}}}\n"
            f"judge:\n  referee: {{target: '{server.url}', price: 0}}\n"
        )
        arguments = ["--traffic", "log.jsonl", "--replay", "models.yaml"]
        planned = command(folder, *arguments, "--dry-run")
        assert (planned.returncode, server.requests) == (0, [])
        assert "$432 a month" in planned.stdout and "600 calls, about $0.20" in planned.stderr
        done = command(folder, *arguments, "--export", "router", "--save", "study.rl")
    assert "Switch to medium. Against large, that saves $389 a month" in done.stdout, done.stderr
    assert "The judge is unchecked" in done.stdout
    assert rl.load_router(folder / "router").models == ("medium",)
    assert rl.load_study(folder / "study.rl").verdict.action == "switch"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("log.jsonl", "On the command line: --traffic LOG"),
        ("--traffic log.jsonl --export router", "--export needs --replay"),
        ("log.jsonl --dry-run", "--dry-run is for a log"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(folder, arguments, said):
    done = command(folder, *arguments.split())
    assert done.returncode == 1 and said in done.stderr
