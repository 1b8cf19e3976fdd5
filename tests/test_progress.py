from tqdm import std

from routerlab.progress import progress


def test_a_redirected_log_gets_one_whole_line_a_minute(monkeypatch, capsys):
    seconds = [0]
    monkeypatch.setattr(std, "time", lambda: seconds[0])
    for _ in progress(range(200), "Embedding", 200):
        seconds[0] += 1
    log = capsys.readouterr().err
    assert [line.split("|")[0] for line in log.split("\n")] == [
        *(f"Embedding:  {percent}%" for percent in (30, 60, 90)),
        "",
    ]
    assert "\r" not in log
