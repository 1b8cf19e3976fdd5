"""The notebooks in a real kernel: on the example, and on a user's own data with each cell twice."""

import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import nbclient
import nbformat
import pytest

import routerlab as rl
from tests.collecting.scripted import scripted
from tests.kev.servers import listening
from tests.samples import table, texts

ROOT = Path(__file__).parents[1]
CHEAP, DEAR = "openai:tiny chat", "grand modèle"
OWN_RESULTS = {"rl.load_example()": 'rl.load_experiment("results.csv")'}
PUBLISHED_KEV = '"jaredpalmer/kev-0.6b"'


@pytest.fixture
def folder(tmp_path):
    """Return a user's folder, with results that have no token counts and cost dollars a call."""
    shutil.copytree(ROOT / "data", tmp_path / "data")
    (folder := tmp_path / "notebooks").mkdir()
    score = [[0.2 if i % 2 else 0.9, 0.8] for i in range(60)]
    table(texts(60), score, [2, 30], [CHEAP, DEAR]).to_csv(folder / "results.csv", index=False)
    return folder


def run(name, folder, edits=None, times=2, rounds=1, then=None):
    """Edit a notebook, run each cell `times` in each round, and return the outputs as JSON."""
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    sources = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    for old, new in (edits or {}).items():
        first = next(at for at, source in enumerate(sources) if old in source)
        sources[first] = sources[first].replace(old, new, 1)
    repeated = [source for source in sources for _ in range(times)] * rounds
    notebook.cells = [nbformat.v4.new_code_cell(s) for s in [*repeated, *filter(None, [then])]]
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.outputs]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    return json.dumps(outputs, ensure_ascii=False)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_the_example_log_gives_a_saving_with_no_call(folder):
    """Nothing listens at the models' address, so a call would stop the notebook."""
    check = (
        "assert plan.calls == 0 and study.verdict.action == 'route'\n"
        "assert 0 < study.verdict.monthly_saving.low < traffic.monthly_cost"
    )
    assert "a month" in run("00-from-a-log", folder, times=1, then=check)


def test_a_users_log_is_replayed_once_and_only_read(folder):
    lines = [{"prompt": text, "reply": "Yes", "cost": 0.01} for text in texts(40)]
    (folder / "mine.jsonl").write_text("\n".join(map(json.dumps, lines)))
    given = contents(folder.parent)
    with scripted(lambda request: "yes.") as server:
        edits = {
            "LOG = EXAMPLE_LOG": 'LOG = "mine.jsonl"',
            "http://localhost:8000/v1": server.url,
            "MAX_COST = 5": 'SCORE, MAX_COST = "same", 5',
        }
        assert "No judge compared" in run("00-from-a-log", folder, edits)
    assert len(server.requests) == 2 * 40
    assert given.items() < contents(folder.parent).items()


def test_exploring_leaves_the_export_that_was_chosen_with_the_button(folder):
    study = rl.compare(rl.load_experiment(folder / "results.csv"))
    study.choose("vote", k=3).explore(folder / "router").export.click()
    before = contents(folder)
    assert "left as it is" in run("01-explore", folder, OWN_RESULTS)
    assert contents(folder) == before
    assert rl.load_router(folder / "router").k == 3


def test_kev_is_compared_on_a_users_results_and_checkpoint(folder):
    before = contents(folder)
    checkpoint = repr(str(ROOT / "tests/kev/vectors/qwen3/checkpoint"))
    assert "against knn" in run("02-kev-vs-knn", folder, OWN_RESULTS | {PUBLISHED_KEV: checkpoint})
    assert contents(folder) == before


def test_a_users_files_are_only_read_and_no_call_is_paid_for_twice(folder):
    def respond(call):
        message = {"role": "assistant", "content": "It is 4."}
        return 200, {"choices": [{"message": message}], "usage": {"cost": 0.01}}, {}

    lines = [
        json.dumps({"input": text, "reference": 4 + i % 2}) for i, text in enumerate(texts(80))
    ]
    (folder / "prompts.jsonl").write_text("\n".join(lines))
    given = contents(folder.parent)
    with listening(respond) as server:
        models = {m: {"target": f"{server.url}/v1", "price": {"call": 0.01}} for m in (CHEAP, DEAR)}
        edits = {
            "RESULTS = None": 'RESULTS = "results.csv"',
            "INPUTS = None": 'INPUTS = "prompts.jsonl"',
            "MODELS = None": f"MODELS = {models}",
        }
        assert "stopped at max_cost=1" in run("03-your-data", folder, edits)
        after_first_run = contents(folder.parent)
        run("03-your-data", folder, edits, times=1)  # in a new kernel, as on the next day
    assert given.items() < after_first_run.items()
    assert contents(folder.parent) == after_first_run
    assert 90 <= len(server.calls) <= 100  # the cap of $1, spent once
    assert set(Counter(call.body for call in server.calls).values()) == {1}


def test_the_example_of_collecting_keeps_a_users_replies_and_ratings(folder):
    (folder / "replies.jsonl").write_text('{"routerlab_replies": 1}\n')
    before = contents(folder.parent)
    rating = {"choices": [{"message": {"role": "assistant", "content": "Rating: 4"}}]}
    check = "assert len(experiment) == 600 and 'output_tokens' in experiment.rows"
    with listening(lambda call: (200, rating, {})) as server:
        judges = {"judge": {"target": f"{server.url}/v1", "price": {"call": 0.01}}}
        edits = {
            'SCORE = "contains"': f'import routerlab as rl\nSCORE = rl.Judge("Right?", {judges})'
        }
        run("03-your-data", folder, edits, times=1, rounds=2, then=check)
    assert before.items() < contents(folder.parent).items()
    assert 90 <= len(server.calls) <= 100


def test_the_audit_replays_a_users_results_once(folder):
    before = contents(folder)
    check = (
        "assert len(audit.conversations) == len(audit.feedback) == len(traffic)\n"
        "assert set(audit.attempts['cost'].dropna()) - {0} == {2, 30}"
    )
    run("04-audit", folder, OWN_RESULTS, then=check)
    assert contents(folder) == before


def test_the_audit_of_the_example_has_a_control_group(folder):
    assert "in the control group" in run("04-audit", folder, times=1)


@pytest.mark.slow
def test_the_starter_is_compared_on_the_example(folder):
    assert "against knn" in run("02-kev-vs-knn", folder, {PUBLISHED_KEV: '"starter"'}, times=1)


def test_copying_the_notebooks_out_again_keeps_and_names_what_the_user_changed(tmp_path):
    def copy_out():
        command = [sys.executable, "-m", "routerlab", "--notebooks", tmp_path]
        return subprocess.check_output(command, text=True)

    copy_out()
    edited, linked, deleted, *_ = sorted(tmp_path.glob("notebooks/*.ipynb"))
    edited.write_text("mine")
    expected = contents(tmp_path)
    del expected[linked]
    linked.unlink()
    linked.symlink_to(tmp_path / "moved.ipynb")
    deleted.unlink()
    assert re.findall(r"^  (.*)", copy_out(), re.MULTILINE) == [str(edited), str(linked)]
    assert contents(tmp_path) == expected
