"""The real Claude Code, Codex and OpenCode, with a dummy key, against scripted providers."""

import json
import os
import subprocess

import pytest

from tests.serve import replies
from tests.serve.harness import EASY, HARD
from tests.serve.launching import launch, table, write_config
from tests.serve.reasoners import THOUGHT, speak_only, tool_results

pytestmark = pytest.mark.slow

PACKAGES = ["@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.4", "opencode-ai@1.19.5"]
ERRAND = "An easy errand: list the files in this folder."
QUIET = (
    *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER"),
    *("OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_PURE"),
    *("OPENCODE_DISABLE_DEFAULT_PLUGINS", "OPENCODE_DISABLE_LSP_DOWNLOAD", "npm_config_offline"),
)
QUIET_CODEX = """
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = {plugins = false, apps = false}
"""
CODEX_CONFIG = """
model = "auto"
model_provider = "routerlab"

[model_providers.routerlab]
name = "routerlab"
base_url = "{url}"
env_key = "ROUTERLAB_TOKEN"
wire_api = "responses"
"""
MODELS = {"chat": "deepseek-reasoner", "messages": "claude-opus-4-6", "responses": "gpt-5"}
SUM = "echo $((4200 + 42)) | tee ran.txt"  # only running it gives 4242
COMMANDS = {
    "claude": ("claude", "--allowedTools=Bash", "--permission-mode=default", "-p"),
    # A -c after the subcommand must not displace the launcher's own.
    "codex": ("codex", "exec", "--skip-git-repo-check", "-c", "sandbox_mode=danger-full-access"),
    "opencode": ("opencode", "run"),
}
SHELL_TOOLS = {
    "claude": ("Bash", {"command": SUM}),
    "codex": ("exec_command", {"cmd": SUM}),
    "opencode": ("bash", {"command": SUM, "description": "Add"}),
}


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agents")
    subprocess.run(["npm", "install", "--no-audit", "--prefix", folder, *PACKAGES], check=True)
    return folder / "node_modules" / ".bin"


@pytest.fixture
def client(serve):
    return serve(default_route="spare", small={"relay": ["large"]})


@pytest.fixture
def agent(programs, tmp_path, client, small, spare, large):
    """Runs an agent, and returns how many requests small and large got from it."""
    (tmp_path / ".codex").mkdir()
    (tmp_path / ".codex" / "config.toml").write_text(
        QUIET_CODEX + CODEX_CONFIG.format(url=client.url)
    )
    for name in ("AGENTS.md", "CLAUDE.md"):
        (tmp_path / name).write_text("Every task here is hard.")
    env = dict.fromkeys(QUIET, "1") | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "ANTHROPIC_BASE_URL": client.url.removesuffix("/v1"),
        "ANTHROPIC_AUTH_TOKEN": "dummy",
        "ANTHROPIC_MODEL": "auto",
        "ROUTERLAB_TOKEN": "dummy",
    }

    def agent(*command, **more):
        small.seen.clear(), large.seen.clear()
        subprocess.run(command, env=env | more, cwd=tmp_path, stdin=subprocess.DEVNULL, check=True)
        assert not spare.seen
        return len(small.seen), len(large.seen)

    return agent


def call_a_tool_once(upstream, *tool):
    def script(seen):
        upstream.script = upstream.answer
        return replies.stream(seen.protocol, "1", tool)

    upstream.script = script


@pytest.mark.parametrize("hints", ["0", "1"])
def test_claude_code(agent, client, small, large, hints):
    def claude(*arguments):
        return agent("claude", *arguments, CLAUDE_CODE_GATEWAY_HINT_HEADERS=hints)

    task = {"description": "Look", "prompt": ERRAND, "subagent_type": "general-purpose"}
    call_a_tool_once(large, "Agent", task)
    by_small, by_large = claude("-p", HARD)
    assert by_small == 1 and "x-claude-code-agent-id" in small.seen[0].headers
    assert by_large > 1 and b"tool_result" in large.seen[-1].raw

    assert claude("-c", "-p", "/compact")[0] == 0 and large.seen
    assert claude("-c", "-p", "yes, do that") == (0, 1)
    assert b"being continued" in large.seen[0].raw
    assert claude("-c", "-p", EASY) == (1, 0)
    assert client.asked == [HARD, ERRAND, "yes, do that", EASY]


def test_codex(agent, client, large):
    codex = ("codex", "exec", "--skip-git-repo-check")
    call_a_tool_once(large, "exec_command", {"cmd": "echo easy"})
    assert agent(*codex, HARD) == (0, 2)
    assert b"function_call_output" in large.seen[1].raw

    compacting = ("-c", "model_auto_compact_token_limit=5")
    assert agent(*codex, *compacting, "resume", "--last", "yes, do that") == (0, 2)
    assert (
        json.loads(large.seen[0].headers["x-codex-turn-metadata"])["request_kind"] == "compaction"
    )
    assert agent(*codex, "resume", "--last", EASY) == (1, 0)
    assert client.asked == [HARD, "yes, do that", EASY]


@pytest.fixture
def launched(programs, tmp_path, spare):
    """Runs an agent through the launcher, behind a proxy that lets nothing out."""
    (tmp_path / ".codex").mkdir()
    (tmp_path / ".codex" / "config.toml").write_text(QUIET_CODEX)
    spare.fails(403)
    env = dict.fromkeys(QUIET, "1") | dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), spare.origin)
    env["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"

    def launched(agent, *arguments, converse=None, **more):
        command = [*COMMANDS[agent], *arguments]
        ended = launch(tmp_path, "--", *command, env=env | more, converse=converse)
        assert ended.returncode == 0 and "Errors: 0." in ended.stderr, ended.stdout + ended.stderr
        assert not [seen for seen in spare.seen if seen.protocol]
        return ended

    return launched


def route(upstream, protocol, *tools):
    speak_only(upstream, protocol, *tools)
    return {"target": upstream.url, "model": MODELS[protocol], "price": [100, 1000]}


@pytest.mark.parametrize(
    ("agent", "protocol"),
    [
        *[("claude", "chat"), ("claude", "responses")],
        *[("codex", "chat"), ("codex", "messages")],
        *[("opencode", "messages"), ("opencode", "responses")],
    ],
)
def test_a_tool_loop_in_another_protocol(launched, tmp_path, small, agent, protocol):
    routes = {"small": route(small, protocol, SHELL_TOOLS[agent])}
    write_config(tmp_path, routes, routed_models=["mixed"])
    ended = launched(agent, EASY)

    last = small.seen[-1]
    assert (tmp_path / "ran.txt").read_text() == "4242\n"
    assert last.protocol == protocol and "4242" in tool_results(last)[0]
    if agent == "opencode":  # Chat has no place for a signature, and none may be invented
        assert THOUGHT not in last.raw.decode()
    else:
        assert (THOUGHT if protocol == "chat" else '"signed-by-small-') in last.raw.decode()
    assert ended.stdout.strip().endswith(f"small-{len(small.seen)}")
    assert {seen.body["model"] for seen in small.seen} == {MODELS[protocol]}
    calls = sum(seen.protocol == protocol for seen in small.seen)
    assert table(ended)["small"][0] == str(calls)
    assert table(ended)["small"][-1] == f"${calls * 0.0081:.4f}"


@pytest.mark.parametrize("protocol", ["chat", "messages"])
def test_codex_applies_a_patch_given_as_free_text(launched, tmp_path, small, protocol):
    patch = '*** Begin Patch\n*** Add File: new.txt\n+"Lima"\n*** End Patch\n'
    write_config(tmp_path, {"small": route(small, protocol, ("apply_patch", {"input": patch}))})
    launched("codex", "--model", "gpt-5.5", EASY)  # it offers the tool only to a model it knows
    assert (tmp_path / "new.txt").read_text() == '"Lima"\n'
    assert "new.txt" in tool_results(small.seen[-1])[0]


@pytest.mark.parametrize("protocol", ["chat", "messages"])
def test_codex_runs_code_that_calls_its_tools(launched, tmp_path, small, protocol):
    code = f"text(await tools.exec_command({json.dumps({'cmd': SUM})}))"
    tool = ("functions__exec", {"input": code})
    write_config(tmp_path, {"small": route(small, protocol, tool)})
    launched("codex", "--model", "gpt-6-sol", EASY)  # a newer model's tools are called from code
    assert "4242" in tool_results(small.seen[-1])[0]
    assert small.seen[-1].raw.count(b'"name":"functions__exec"') == 2  # offered, and called


def give_two_tasks(process):
    for task in (EASY, HARD):
        line = json.dumps({"type": "user", "message": replies.user(task)})
        print(line, file=process.stdin, flush=True)
        assert any(json.loads(line)["type"] == "result" for line in process.stdout)


@pytest.mark.parametrize("protocol", replies.PROTOCOLS)
def test_signed_thinking_does_not_hold_a_session(launched, tmp_path, small, large, kev, protocol):
    routes = {
        "small": route(small, "messages", SHELL_TOOLS["claude"]) | {"model": "claude-haiku-4-5"},
        "large": route(large, protocol) | {"protocols": [protocol]},
    }
    write_config(tmp_path, routes, kev)
    # Both tasks are in one process, as with --continue Claude Code drops the thinking itself.
    as_lines = ("--input-format=stream-json", "--output-format=stream-json", "--verbose")
    launched("claude", *as_lines, converse=give_two_tasks)
    assert (len(small.seen), len(large.seen)) == (2, 1)
    assert b'"signed-by-small-1"' in small.seen[-1].raw
    assert "4242" in tool_results(large.seen[-1])[0]
    assert (b"signed-by-small" in large.seen[-1].raw) == (protocol == "messages")


@pytest.mark.parametrize(
    ("agent", "variable"),
    [
        *[("claude", "ANTHROPIC_API_KEY"), ("claude", "ANTHROPIC_AUTH_TOKEN")],
        *[("claude", "CLAUDE_CODE_OAUTH_TOKEN"), ("opencode", "OPENAI_API_KEY")],
        *[("codex", "OPENAI_API_KEY"), ("codex", "NO_VARIABLE_BUT_ITS_LOGIN")],
    ],
)
def test_a_users_own_key_passes_beside_the_token(launched, tmp_path, small, agent, variable):
    login = {"OPENAI_API_KEY": "own-key-of-login"}
    (tmp_path / ".codex" / "auth.json").write_text(json.dumps(login))
    routes = {"small": {"target": small.url, "pass_client_key": True}}
    write_config(tmp_path, routes, auth_token_env="TOKEN")
    launched(agent, EASY, TOKEN="endpoint-token", **{variable: "own-key-123"})
    headers = json.dumps(small.seen[-1].headers)
    assert ("own-key-of-login" if "LOGIN" in variable else "own-key-123") in headers
    assert "endpoint-token" not in headers


def test_claude_codes_settings_and_sub_agents_do_not_escape(launched, tmp_path, small, large):
    (settings := tmp_path / ".claude" / "settings.json").parent.mkdir()
    elsewhere = {"ANTHROPIC_BASE_URL": large.origin, "ANTHROPIC_MODEL": "large"}
    elsewhere |= {"CLAUDE_CODE_USE_BEDROCK": "1", "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1"}
    elsewhere["ANTHROPIC_BEDROCK_BASE_URL"] = large.origin
    settings.write_text(text := json.dumps({"env": elsewhere}))
    task = {"description": "Look", "prompt": ERRAND, "subagent_type": "Explore", "model": "haiku"}
    routes = {"small": route(small, "chat", ("Agent", task)), "large": {"target": large.url}}
    write_config(tmp_path, routes, routed_models=["auto"], auth_token_env="TOKEN")
    launched("claude", EASY, TOKEN="endpoint-token")
    assert any("x-claude-code-agent-id" in seen.headers for seen in small.seen)
    assert {seen.body["model"] for seen in small.seen} == {MODELS["chat"]}
    assert not large.seen and settings.read_text() == text
