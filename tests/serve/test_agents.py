"""The real Claude Code and Codex, with a dummy key, against scripted providers."""

import json
import os
import subprocess

import pytest

from tests.serve import replies
from tests.serve.harness import EASY, HARD

pytestmark = pytest.mark.slow

PACKAGES = ["@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.4"]
ERRAND = "An easy errand: list the files in this folder."
QUIET = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
CODEX_CONFIG = """
model = "auto"
model_provider = "routerlab"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = {{plugins = false, apps = false}}

[model_providers.routerlab]
name = "routerlab"
base_url = "{url}"
env_key = "ROUTERLAB_TOKEN"
wire_api = "responses"
"""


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
    (tmp_path / ".codex" / "config.toml").write_text(CODEX_CONFIG.format(url=client.url))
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
