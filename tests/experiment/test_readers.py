from types import SimpleNamespace

import pandas as pd

import routerlab as rl
from routerlab.experiment.loading.readers import files
from routerlab.experiment.loading.tables.table import Table


def test_a_format_needs_only_a_reader_in_the_list(tmp_path, monkeypatch):
    def read(file):
        with file.open_text() as text:
            rows = [line.split() for line in text.readlines()[1:]]
        frame = pd.DataFrame(rows, columns=["input", "model", "score", "cost"])
        return [Table(frame, str(file.path))]

    reader = SimpleNamespace(
        SUFFIXES=(".mine",), recognises=lambda file: file.signature == b"MINE", read=read
    )
    monkeypatch.setattr(files, "READERS", [reader, *files.READERS])
    for model, result in {"small": "fail $0.01", "large": "pass $0.20"}.items():
        lines = [f"question-{number} {model} {result}" for number in range(8)]
        (tmp_path / f"{model}.mine").write_text("\n".join(["MINE", *lines]))
    experiment = rl.load_experiment(tmp_path)
    assert experiment.models == ("small", "large")
    assert experiment.score.tolist() == [[0, 1]] * 8
    assert experiment.cost.tolist() == [[0.01, 0.2]] * 8
