import json
import math

import peft
import pytest
import torch
import transformers

from routerlab import Kev, RouterlabError
from routerlab.kev.api import backend_of
from routerlab.kev.training import trainer
from routerlab.kev.training.examples import read_examples, split_examples
from tests.kev.tiny import VECTORS, copied

BASE, CHECKPOINT = VECTORS / "qwen3" / "base", VECTORS / "qwen3" / "checkpoint"
QUICK = {"rank": 4, "head_dim": 32, "learning_rate": 5e-3}


def labelled(number):
    maths = number % 2 == 1
    return {
        "state": f"{number}: {'Prove the square root' if maths else 'Write a haiku about rain'}",
        "questions": {
            "kind": {
                "type": "choice",
                "criteria": {"poem": None, "proof": None},
                "label": ["poem", "proof"][maths],
            },
            "maths": {"type": "noul", "label": maths},
            "level": {"type": "score", "criteria": ["easy", "hard"], "label": int(maths)},
        },
    }


EXAMPLES = [labelled(number) for number in range(80)]


def weights(kev):
    return backend_of(kev).checkpoint.adapter | backend_of(kev).checkpoint.head


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    return folder, Kev.train(EXAMPLES, folder, base=BASE, epochs=8, **QUICK)


def test_it_learns_all_three_types_and_fits_the_temperature(trained):
    folder, kev = trained
    for number, kind in ((90, "poem"), (91, "proof")):
        answers = kev.answer(labelled(number))["answers"]
        assert answers["kind"]["choice"] == kind
        assert round(answers["maths"]["noul"]) == round(answers["level"]["score"]) == number % 2
    # Every development answer is right, so the likeliest temperature is a sharp one.
    assert json.loads((folder / "training_metrics.json").read_bytes())["development_accuracy"] == 1
    assert torch.load(folder / "head.pt", weights_only=True)["temperature"] < 1


def test_peft_reads_what_it_saves(trained):
    folder, kev = trained
    base = transformers.AutoModelForCausalLM.from_pretrained(BASE, dtype=torch.float32).model
    read = peft.get_peft_model_state_dict(peft.PeftModel.from_pretrained(base, folder))
    torch.testing.assert_close(dict(read), backend_of(kev).checkpoint.adapter)
    assert (folder / "tokenizer.json").exists()


def test_a_finished_folder_is_loaded_or_left_alone(trained, monkeypatch):
    folder, kev = trained
    monkeypatch.delattr(trainer.Trainer, "fit")
    again = Kev.train(EXAMPLES, folder, base=BASE, epochs=8, **QUICK)
    assert backend_of(again).fingerprint == backend_of(kev).fingerprint
    with pytest.raises(RouterlabError, match="not from a training with these examples"):
        Kev.train(EXAMPLES[1:], folder, base=BASE, epochs=8, **QUICK)


def test_an_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    straight = Kev.train(EXAMPLES[:40], tmp_path / "straight", base=BASE, **QUICK)
    step, steps = trainer.Trainer._step, []

    def interrupted_once(*arguments):
        steps.append(step(*arguments))
        if len(steps) == 3:
            raise KeyboardInterrupt
        return steps[-1]

    monkeypatch.setattr(trainer, "SAVE_EVERY_S", 0)
    monkeypatch.setattr(trainer.Trainer, "_step", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        Kev.train(EXAMPLES[:40], tmp_path / "resumed", base=BASE, **QUICK)
    resumed = Kev.train(EXAMPLES[:40], tmp_path / "resumed", base=BASE, **QUICK)
    assert len(steps) == 5 + 1
    torch.testing.assert_close(weights(resumed), weights(straight))


@pytest.mark.parametrize(("steps", "rising"), [(20, [0.25, 0.75]), (8, [0.625]), (1, [])])
def test_the_rate_warms_up_then_falls_and_is_never_zero(tmp_path, monkeypatch, steps, rising):
    rates = []
    monkeypatch.setattr(trainer.Trainer, "_step", lambda self, batch, rate: rates.append(rate))
    Kev.train(EXAMPLES[:steps], tmp_path, base=BASE, development=[], batch_size=1, **QUICK)
    done = [(step + 0.5) / steps for step in range(len(rising), steps)]
    falling = [(1 + math.cos(math.pi * (share - 0.1) / 0.9)) / 2 for share in done]
    assert rates == pytest.approx([5e-3 * share for share in (*rising, *falling)])


@pytest.mark.parametrize("family", ["qwen3", "qwen3_5", "qwen3-isolated"])
def test_it_continues_from_a_checkpoint(tmp_path, family):
    start = Kev.load(VECTORS / family / "checkpoint", "float32")
    before = weights(start)
    after = weights(Kev.train(EXAMPLES[:8], tmp_path, checkpoint=VECTORS / family / "checkpoint"))
    moved = {name: (after[name] - before[name]).abs().max() for name in before}
    assert max(moved.values()) < 1e-4
    assert all(change > 0 for name, change in moved.items() if name != "k.bias")


def test_a_base_without_the_delimiters_lends_tokens_that_text_cannot_forge(tmp_path):
    copied(tmp_path)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        text = (file := tmp_path / "base" / name).read_text(encoding="utf-8")
        file.write_text(text.replace("<|fim_", "<spare_").replace("<|box_", "<other_"), "utf-8")
    kev = Kev.train(EXAMPLES[:8], tmp_path / "new", base=tmp_path / "base", **QUICK)
    delimiters = backend_of(kev).checkpoint.settings.delimiters
    assert len(set(delimiters)) == 5
    builder = backend_of(kev).prompt_builder
    assert set(builder.delimiter_ids).isdisjoint(builder.tokens("".join(delimiters)))


def test_long_examples_are_left_out_with_a_warning(tmp_path):
    long = EXAMPLES[0] | {"state": "word " * 400}
    with pytest.warns(UserWarning, match="1 of 3 examples are left out"):
        Kev.train([long, *EXAMPLES[:2]], tmp_path, base=BASE, **QUICK)
    assert json.loads((tmp_path / "training_config.json").read_bytes())["examples"] == 2


def test_a_file_as_windows_saves_it_reads_the_same(tmp_path):
    lines = "".join(json.dumps(example) + "\r\n\r\n" for example in EXAMPLES)
    (file := tmp_path / "examples.jsonl").write_bytes(lines.encode("utf-8-sig"))
    assert read_examples(file) == read_examples(EXAMPLES)


def test_no_state_is_on_both_sides_of_the_split():
    training, development = split_examples(read_examples(EXAMPLES * 2))
    assert len(development) == 16
    assert {e.state for e in training}.isdisjoint(e.state for e in development)


def asking(**question):
    return [EXAMPLES[0], {"state": "", "questions": {"q": {"type": "noul", **question}}}]


@pytest.mark.parametrize(
    ("examples", "options", "cause"),
    [
        (asking(), {"base": BASE}, "Example 2: The question 'q' needs a \"label\""),
        (asking(label="maybe"), {"base": BASE}, "one of false, true"),
        (asking(target={"true": -1}), {"base": BASE}, '"target"'),
        ([], {"base": BASE}, "no examples"),
        (BASE / "config.json", {"base": BASE}, "Line 1 of .* is not JSON"),
        (BASE / "absent.jsonl", {"base": BASE}, "cannot be read"),
        (EXAMPLES, {}, "either base"),
        (EXAMPLES, {"base": BASE, "epochs": 0}, "epochs is 0"),
        (EXAMPLES, {"base": BASE, "learning_rate": 3}, "learning_rate is 3"),
        (EXAMPLES, {"checkpoint": CHECKPOINT, "rank": 2}, "rank cannot be set"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(tmp_path, examples, options, cause):
    with pytest.raises(RouterlabError, match=cause):
        Kev.train(examples, tmp_path / "new", **options)
    assert not (tmp_path / "new").exists()
