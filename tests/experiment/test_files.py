"""Files as people save and type them give the result of the clean file, or say why not."""

import json
import shutil

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import routerlab as rl
from routerlab.experiment.loading.parsing.prompts import MAX_CHARACTERS
from routerlab.experiment.loading.readers import files
from tests.experiment.checks import assert_same, refusal
from tests.experiment.tools import WRITTEN
from tests.samples import table

TEXTS = ["NA", "007", 'Say "hi", then; stop', "Café — naïve", "Two\nlines", "1,234", "None", "TRUE"]
CLEAN = table(TEXTS, [[i % 2, 0.85] for i in range(8)], [0.002, 1.25], ["small", "large"])
CLEAN["id"] = CLEAN["id"].str.replace("q", "00")
EXPECTED = rl.load_experiment(CLEAN)


def csv(frame=CLEAN, **options):
    return frame.to_csv(**{"index": False} | options)


TEXT_FILES = {
    "semicolons.csv": csv(sep=";", decimal=","),
    "quoted-decimal-commas.csv": csv(decimal=","),
    "sep-line.csv": "sep=;\n" + csv(sep=";"),
    "byte-order-mark.csv": "\ufeff" + csv(lineterminator="\r\n"),
    "title.csv": "[Draft] Model, prompt and more; week 3\n\nModel:,all\n" + csv(),
    "empty-rows.csv": csv().replace("\n003", "\n,,,,\n\n  \n003") + "\n\n",
    "units-and-total.csv": csv().replace("\n", "\n,,,-,$\n", 1) + "Total,,,10.8,10.016\n",
    "joined.csv": csv(CLEAN[:6]) + csv(CLEAN[6:]),
    "headers.csv": csv(header=[" ID", "Prompt ", "Model Name", "ACCURACY", "Cost (USD)"]),
    "padded.csv": csv(CLEAN.assign(model=" " + CLEAN["model"] + " ")),
    "spaces-after-commas.csv": csv(sep="|", quoting=1).replace("|", ", "),
    "model-case.csv": csv().replace("small", "Small", 1),
    "tabs.txt": csv(sep="\t"),
    "index.csv": csv(index=True),
    "trailing-separator.csv": csv(lineterminator="\r\n").replace("\r\n", ",\r"),
    "signs.csv": csv()
    .replace("0.85", "85%")
    .replace("0.002", "$0.002")
    .replace("1.25", "1.25 USD"),
    "words.csv": csv().replace(",1.0,", ",TRUE,").replace(",0.0,", ",fail,"),
    "text-typed-once.csv": csv(CLEAN.assign(input=CLEAN["input"].mask(CLEAN["id"].duplicated()))),
    "array.json": CLEAN.to_json(orient="records", indent=2),
    "by-column.json": CLEAN.to_json(),
    "split.json": CLEAN.to_json(orient="split"),
    "wrapped.json": json.dumps({"run": 3, "results": CLEAN.to_dict("records")}),
    "lines.json": "\ufeff" + CLEAN.to_json(orient="records", lines=True).replace("\n", "\r\n\r\n"),
    "lines.txt": CLEAN.astype(str).to_json(orient="records", lines=True),
    "nested.jsonl": "\n".join(
        json.dumps(
            {"id": id_, "input": {"question": text}, "metadata": {"model": model}}
            | {"scores": {"helpful": score}, "usage": {"cost": cost}}
        )
        for id_, text, model, score, cost in CLEAN.to_numpy()
    ),
}


@pytest.mark.parametrize("name", TEXT_FILES)
def test_a_text_file_gives_the_clean_result(name, tmp_path):
    (tmp_path / name).write_bytes(TEXT_FILES[name].encode())
    loaded = rl.load_experiment(tmp_path / name)
    assert_same(loaded, EXPECTED)
    assert list(loaded.ids) == list(EXPECTED.ids)
    assert list(loaded.rows) == list(EXPECTED.rows)


def test_text_stays_as_it_is():
    assert sorted(EXPECTED.texts) == sorted(TEXTS)
    assert "007" in EXPECTED.ids


@settings(max_examples=25)
@given(
    st.lists(st.text(st.characters(codec="utf-8")), min_size=8, max_size=8), st.sampled_from(",;\t")
)
def test_any_text_survives_a_csv(tmp_path_factory, endings, separator):
    texts = [f"{i}{ending}" for i, ending in enumerate(endings)]
    path = tmp_path_factory.mktemp("any") / "results.csv"
    table(texts, [[0, 1]] * 8, [1, 2]).to_csv(path, sep=separator, lineterminator="\r\n")
    assert sorted(rl.load_experiment(path).texts) == sorted(texts)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(encoding, tmp_path):
    path = tmp_path / "results.csv"
    path.write_bytes(csv().encode(encoding))
    assert f"encoding='{encoding}'" in refusal(path)
    assert_same(rl.load_experiment(path, encoding=encoding), EXPECTED)


def test_a_workbook_with_a_title_merged_cells_and_a_sheet_of_notes(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "results.xlsx") as book:
        pd.DataFrame({"About": ["Ran on Monday"]}).to_excel(book, sheet_name="Notes")
        CLEAN.set_index(["input", "model"]).to_excel(
            book, sheet_name="Data", startrow=2, startcol=1
        )
        book.sheets["Data"]["A1"] = "Our results"
    assert openpyxl.load_workbook(path)["Data"].merged_cells.ranges
    assert_same(rl.load_experiment(path), EXPECTED)


def test_numbers_in_a_workbook_are_read_as_they_are_shown(tmp_path):
    frame = table(range(8), [[0, 1]] * 8, [1.234, 2]).assign(id=lambda f: f["input"] + 100)
    frame.to_excel(tmp_path / "results.xlsx")
    loaded = rl.load_experiment(tmp_path / "results.xlsx", decimal=",")
    assert (loaded.ids[7], loaded.texts[7], loaded.cost[7, 0]) == ("107", "7", 1.234)


@pytest.mark.parametrize("name", ["results.xls", "results.ods"])
def test_other_workbooks(name, tmp_path):
    """They hold `CLEAN` under a title, as xlwt and odfpy wrote it."""
    shutil.copy(WRITTEN / name, tmp_path)
    loaded = rl.load_experiment(tmp_path)
    assert_same(loaded, EXPECTED)
    assert list(loaded.ids) == list(EXPECTED.ids)


@pytest.mark.parametrize("text", ['"Hi" means what?', '"Hi', 'Say "hi"'])
def test_a_quote_typed_between_tabs_is_text(text, tmp_path):
    frame = table([*"abcdefg", text], [[0, 1]] * 8, [1, 2])
    lines = ["\t".join(map(str, row)) for row in [frame.columns, *frame.to_numpy()]]
    (tmp_path / "typed.tsv").write_text("\n".join(lines))
    assert_same(rl.load_experiment(tmp_path / "typed.tsv"), rl.load_experiment(frame))


def test_one_sheet_per_model(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "results.xlsx") as book:
        for model, own in CLEAN.groupby("model"):
            own.drop(columns="model").to_excel(book, sheet_name=model)
    assert_same(rl.load_experiment(path), EXPECTED)


def test_two_sheets_of_results_need_a_choice(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "results.xlsx") as book:
        CLEAN.assign(score=0).to_excel(book, sheet_name="Old")
        CLEAN.to_excel(book, sheet_name="New")
    assert "sheet='Old'" in refusal(path)
    assert "'Old', 'New'" in refusal(path, sheet="Newest")
    assert_same(rl.load_experiment(path, sheet="New"), EXPECTED)


@pytest.mark.parametrize("pattern", ["{}.csv", "{}/results.csv"])
def test_one_file_per_model(pattern, tmp_path):
    files = {model: tmp_path / pattern.format(model) for model in ("small", "large")}
    for model, own in CLEAN.groupby("model"):
        files[model].parent.mkdir(exist_ok=True)
        own.drop(columns="model").to_csv(files[model])
    for source in (tmp_path, tmp_path / pattern.format("*"), list(files.values()), files):
        assert_same(rl.load_experiment(source), EXPECTED)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", "input,model,score,cost\n", "no rows"),
        ("a.csv", "Title\ninput,model,score,cost\nHi, you,a,1,2\n", "row 3 has more cells"),
        ("a.csv", 'input,model,score,cost\n"Hi,a,1,2\n"Ho",b,1,2\n', "row 2 opens a quote"),
        ("a.csv", "input,model,score,cost\n\n,a,1,2\n", "row 3, the input is empty"),
        ("a.csv", "ask;who;mark\nHi;a;1\n", "'ask', 'who', 'mark'"),
        ("a.jsonl", '{"input": "a"}\n{"input": "b', "line 2 is not JSON"),
        ("a.json", "[1, 2]", "record 1"),
        ("a.json", '{"eval": {"task": 1, "model": 2}, "samples": [{}]}', "not laid out"),
        ("a.csv.gz", "anything", "Unpack"),
        ("a.pkl", "anything", "can run code"),
        ("a.parquet", "PAR1 and no more", "could not be read"),
        ("a.xlsx", "PK\x03\x04 and no more", "could not be read"),
    ],
)
def test_a_broken_file_gets_its_cause(name, content, said, tmp_path):
    (tmp_path / name).write_text(content)
    assert said in refusal(tmp_path / name)


def test_a_path_that_is_not_there(tmp_path):
    assert "no file of results" in refusal(tmp_path / "results.csv")


def test_half_an_emoji_in_json_does_not_stop_loading(tmp_path):
    path = tmp_path / "results.json"
    path.write_text(CLEAN.to_json(orient="records").replace("Two", r"\ud83d"))
    assert "?\nlines" in rl.load_experiment(path).texts


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    assert "limit for one file is 2 GiB" in refusal(tmp_path / "huge.csv")


def test_an_archive_is_measured_unpacked(tmp_path, monkeypatch):
    CLEAN.to_excel(path := tmp_path / "results.xlsx")
    monkeypatch.setattr(files, "MAX_BYTES", path.stat().st_size + 1)
    assert "limit for one file" in refusal(path)


def test_an_input_may_be_as_long_as_the_limit(tmp_path):
    path, longest = tmp_path / "results.csv", "x" * MAX_CHARACTERS
    path.write_text(csv().replace("None", longest))
    assert longest in rl.load_experiment(path).texts
    path.write_text(csv().replace("None", longest + "x"))
    assert "row 14" in (message := refusal(path))
    assert len(message) < 500


def test_a_wide_file_with_the_models_above_the_header_and_an_average_below(tmp_path):
    rows = CLEAN.pivot(index="input", columns="model", values=["score", "cost"]).iloc[
        :, [1, 3, 0, 2]
    ]
    text = ",small,,large,\nPrompt,Score,Cost,Score,Cost\n" + rows.to_csv(header=False)
    (tmp_path / "wide.csv").write_text(text + "Average,0.5,0.002,0.85,1.25\n")
    loaded = rl.load_experiment(tmp_path / "wide.csv")
    assert_same(loaded, EXPECTED)
    assert loaded.notes == ("A last row of totals is not read.",)
