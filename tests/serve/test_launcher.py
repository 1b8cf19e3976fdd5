"""`python -m routerlab.serve -- command`, with small programs. test_agents.py runs real agents."""

import json
import os
import re
import signal
import socket
import sys
from pathlib import Path

import pytest

from tests.serve.harness import EASY, HARD, rows
from tests.serve.launching import LAUNCHER, launch, table, write_config

ASK = """
import json, os, sys, urllib.request
def ask(text):
    body = json.dumps({"model": "auto", "messages": [{"role": "user", "content": text}]})
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    try:
        reply = json.load(urllib.request.urlopen(url, body.encode()))
        print(reply["choices"][0]["message"]["content"], flush=True)
    except urllib.error.HTTPError as error:
        print(error.code, flush=True)
"""
SDKS = """
import anthropic, openai
keys = {"model": "auto", "messages": [{"role": "user", "content": "Hello there"}]}
print(openai.OpenAI().chat.completions.create(**keys).choices[0].message.content)
print(anthropic.Anthropic().messages.create(**keys, max_tokens=9).content[0].text)
"""
OWN_KEYS = {"OPENAI_API_KEY": "own-openai-key", "ANTHROPIC_API_KEY": "own-anthropic-key"}


def python(code):
    return ["--", sys.executable, "-c", ASK + code]


def asking(*texts):
    return python("".join(f"ask({text!r})\n" for text in texts))


@pytest.fixture
def folder(tmp_path, small):
    write_config(tmp_path, {"small": {"target": small.url}})
    return tmp_path


def test_it_ends_with_what_this_run_sent_where(tmp_path, small, large, kev, records):
    routes = {"small": {"target": small.url, "price": [100, 1000]}, "large": {"target": large.url}}
    write_config(tmp_path, routes, kev, records=str(records))
    for run in (1, 2):
        ended = launch(tmp_path, "routerlab.yaml", *asking(EASY, HARD, f"{EASY} And Chile's?"))
        assert (ended.returncode, ended.stdout) == (0, "small\nlarge\nsmall\n")
        assert table(ended) == {
            "large": ["1", "0", "11", "7", "unknown"],
            "small": ["2", "0", "22", "14", "$0.0162"],
            "total": ["3", "0", "33", "21", "$0.0162 + 1 unknown"],
        }
        assert ended.stderr.endswith("Requests: 3. Failed open: 0. Errors: 0.\n")
        assert len(rows(records)) == 3 * run
    assert "source=" not in ended.stderr and not list(tmp_path.glob("*.log"))


def test_failures_are_counted_and_their_log_is_named(tmp_path, small, large, kev):
    routes = {"small": {"target": small.url, "relay": ["large"]}, "large": {"target": large.url}}
    write_config(tmp_path, routes, kev)
    kev.fails(), small.fails(), large.fails(429)
    ended = launch(tmp_path, *asking(EASY))
    assert ended.stdout == "429\n"
    assert table(ended)["total"] == ["2", "2", "0", "0", "$0.0000"]
    assert "Requests: 1. Failed open: 1. Errors: 1." in ended.stderr
    log = Path(re.search("logged warnings: (.*)", ended.stderr)[1])
    assert "route='small' failed" in log.read_text() and "route='small'" not in ended.stderr


@pytest.mark.parametrize("token", [None, "TOKEN"])
@pytest.mark.parametrize("passes_key", [False, True])
def test_the_sdks_need_no_setting(tmp_path, small, token, passes_key):
    routes = {"small": {"target": small.url, "pass_client_key": passes_key}}
    write_config(tmp_path, routes, auth_token_env=token)
    env = {"TOKEN": "endpoint-token"} | (OWN_KEYS if passes_key else {})
    ended = launch(tmp_path, *python(SDKS), env=env)
    assert ended.stdout == "small\nsmall\n", ended.stderr
    for seen, key in zip(small.seen, OWN_KEYS.values(), strict=True):
        assert (key in str(seen.headers)) == passes_key
        assert "endpoint-token" not in str(seen.headers)


def test_routes_keep_the_users_variables_and_a_proxy_is_passed_by(tmp_path, small, spare):
    routes = {"small": {"target": "$OPENAI_BASE_URL", "api_key_env": "OPENAI_API_KEY"}}
    write_config(tmp_path, routes)
    env = OWN_KEYS | {"OPENAI_BASE_URL": small.url, "http_proxy": spare.origin, "NO_PROXY": "intra"}
    ended = launch(tmp_path, *python("ask('Hello'); print(os.environ['no_proxy'])"), env=env)
    assert ended.stdout == "small\nintra,127.0.0.1\n" and not spare.seen
    assert small.seen[0].headers["authorization"] == "Bearer own-openai-key"
    assert table(ended)["small"][0] == "1"


def test_the_port_is_a_free_one_unless_it_is_given(tmp_path, small):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        write_config(tmp_path, {"small": {"target": small.url}}, listen_port=port)
        assert launch(tmp_path, *asking(EASY)).stdout == "small\n"
        refused = launch(tmp_path, "--port", str(port), *asking(EASY))
    assert refused.returncode == 1 and f"port {port}" in refused.stderr and not refused.stdout


@pytest.mark.parametrize(("code", "status"), [("sys.exit(3)", 3), ("os.kill(os.getpid(), 9)", 137)])
def test_the_exit_status_is_the_commands(folder, code, status):
    ended = launch(folder, *python(code))
    assert ended.returncode == status and "No request" in ended.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--", "no-such-agent"], 127, "'no-such-agent' was not found"),
        (["--"], 2, "give a command"),
        (["--workers", "2", "--", "true"], 2, "leave out --host and --workers"),
    ],
)
def test_a_wrong_command_line_is_explained(folder, arguments, status, words):
    ended = launch(folder, *arguments)
    assert ended.returncode == status and words in ended.stderr and "Serving" not in ended.stderr


def test_ctrl_c_reaches_the_command_and_leaves_the_endpoint(folder):
    code = """
import time
try:
    print("ready", flush=True)
    time.sleep(100)
except KeyboardInterrupt:
    ask("Are you still there?")
"""

    def interrupt(process):
        assert process.stdout.readline() == "ready\n"
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does

    # A test run in the background ignores Ctrl-C, and its children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        ended = launch(folder, *python(code), converse=interrupt)
    finally:
        signal.signal(signal.SIGINT, before)
    assert (ended.returncode, ended.stdout) == (0, "small\n")


@pytest.mark.parametrize(("handler", "status"), [("SIG_DFL", 143), ("SIG_IGN", 137)])
def test_sigterm_ends_both(folder, handler, status):
    code = f"import signal; signal.signal(15, signal.{handler}); ask('Hello'); signal.pause()"

    def terminate(process):
        assert process.stdout.readline() == "small\n"
        process.terminate()

    ended = launch(folder, *python(code), converse=terminate)
    assert ended.returncode == status and table(ended)["small"][0] == "1"


def test_it_needs_nothing_but_the_endpoints_packages(folder):
    timed = [sys.executable, "-X", "importtime", *LAUNCHER[1:]]
    ended = launch(folder, *asking(EASY), launcher=timed)
    imported = set(re.findall(r"^import time:.*\| +(\w+)", ended.stderr, re.MULTILINE))
    assert "uvicorn" in imported and not imported & {"pandas", "sklearn", "altair", "IPython"}
    assert table(ended)["small"][0] == "1"


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])
def test_an_agent_is_told_a_routed_model_and_no_key_is_on_its_command_line(tmp_path, small, agent):
    routes = {"small": {"target": small.url}}
    write_config(tmp_path, routes, routed_models="mixed", auth_token_env="TOKEN")
    code = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ)]))"
    (program := tmp_path / agent).write_text(f"#!{sys.executable}\n{code}")
    program.chmod(0o755)
    env = {"TOKEN": "endpoint-token", "OPENCODE_CONFIG_CONTENT": '{"share": "disabled"}'}
    ended = launch(tmp_path, "--", str(program), "--port", "--", "Hello", env=env)
    arguments, variables = json.loads(ended.stdout)
    assert arguments[-3:] == ["--port", "--", "Hello"] and "endpoint-token" not in str(arguments)
    assert "mixed" in ended.stdout and list(variables.values()).count("endpoint-token") == 2
    assert json.loads(variables["OPENCODE_CONFIG_CONTENT"])["share"] == "disabled"
