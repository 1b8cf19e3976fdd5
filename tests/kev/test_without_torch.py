"""What loads and decides where only the endpoint's own dependencies are installed."""

import subprocess
import sys

import pytest

import routerlab as rl
from tests.kev.servers import system_one
from tests.kev.tiny import VECTORS, tiny
from tests.samples import EASY, HARD, two_topics

ROUTES = {"small": "Cooking", "large": "Proofs"}
BLOCKED = ["torch", "transformers", "peft", "sentence_transformers", "pandas"]
SCRIPT = """
import sys

class NotInstalled:
    def find_spec(self, name, path=None, target=None):
        if name in sys.argv[2:]:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, NotInstalled())
import routerlab as rl

try:
    print(eval(sys.argv[1]))
except rl.RouterlabError as error:
    print("RouterlabError:", error)
"""


def without_torch(expression, blocked=BLOCKED):
    command = [sys.executable, "-c", SCRIPT, expression, *blocked]
    return subprocess.check_output(command, text=True).strip()


def decide_without_torch(router, folder):
    rl.save_router(router, folder)
    return without_torch(f"[*map(rl.load_router({str(folder)!r}).route, {[EASY, HARD]})]")


def assert_names_the_remedies(printed, alternative):
    assert printed.startswith("RouterlabError:")
    assert "is not installed. Install the full routerlab (`pip install" in printed
    assert alternative in printed


@pytest.fixture(scope="module")
def experiment():
    return rl.load_experiment(two_topics(24))


@pytest.mark.parametrize("method", ["criteria", "calibrated"])
def test_an_export_that_asks_a_remote_kev_decides_the_same(method, experiment, tmp_path):
    with system_one(tiny()) as server:
        router = rl.KevRouter(rl.Kev.load(server.url), ROUTES, method=method).fit(experiment)
        assert decide_without_torch(router, tmp_path) == str([*map(router.route, [EASY, HARD])])


def test_a_remote_kev_answers_without_scipy_too():
    request = {"state": EASY, "questions": {"q": {"type": "noul"}}}
    with system_one(tiny()) as server:
        asking = f"rl.Kev.load({server.url!r}).answer({request})['answers']"
        assert without_torch(asking, [*BLOCKED, "scipy"]) == str(tiny().answer(request)["answers"])


def test_an_in_process_kev_is_refused_with_the_remedies(tmp_path):
    loading = without_torch(f"rl.Kev.load({str(VECTORS / 'qwen3' / 'checkpoint')!r})")
    assert_names_the_remedies(loading, "a kev at a URL")
    opening = decide_without_torch(rl.KevRouter(tiny(), ROUTES), tmp_path)
    assert_names_the_remedies(opening, "a kev at a URL")


def test_a_sentence_transformers_encoder_is_refused_with_the_remedies(experiment, tmp_path):
    router = rl.KNNRouter(k=5, encoder="sentence-transformers/all-MiniLM-L6-v2").fit(experiment)
    assert_names_the_remedies(decide_without_torch(router, tmp_path), "`with_encoder=True`")
