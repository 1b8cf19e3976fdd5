"""Runs the apps in `apps/` under real logging tools, against a scripted provider and collector.

To write `written/` again:

    python -m tests.traffic.tools FOLDER_FOR_THE_ENVIRONMENTS [TOOL ...]
"""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from functools import cache
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from tempfile import TemporaryDirectory

from routerlab.wire.deltas import Envelope
from routerlab.wire.detect import PROTOCOLS
from routerlab.wire.parts import ToolCall
from routerlab.wire.reply import Reply
from routerlab.wire.usage import Usage
from tests.collecting.scripted import Server, running
from tests.experiment.tools import python_with

APPS, WRITTEN = Path(__file__).with_name("apps"), Path(__file__).with_name("written")
SDKS = ("openai==3.77.0", "anthropic==2.25.0")
OTEL = ("opentelemetry-sdk==1.46.2", "opentelemetry-exporter-otlp-proto-http==1.46.2")
PACKAGES = {
    "tracing": (
        *(*SDKS, *OTEL, "langfuse==5.4.0", "langsmith==0.18.5"),
        *("langchain==1.7.1", "langchain-openai==1.8.11", "langchain-anthropic==1.9.3"),
        *("opentelemetry-instrumentation-openai-v2==2.4b0", "opentelemetry-util-genai==0.4b0"),
        "openinference-instrumentation-openai==0.1.81",
        "openinference-instrumentation-anthropic==3.1.0",
    ),
    "openllmetry": (
        *("openai<3", "wrapt<2", "opentelemetry-instrumentation-openai==0.47.3"),
        *("opentelemetry-sdk==1.37.0", "opentelemetry-exporter-otlp-proto-http==1.37.0"),
    ),
    "litellm": (*SDKS, "litellm[proxy]==1.108.22"),
    "phoenix": ("arize-phoenix==20.26.1", "opentelemetry-sdk==1.45.0"),
}
SETTINGS = {
    "OPENAI_API_KEY": "sk-private-provider-key",
    "ANTHROPIC_API_KEY": "sk-private-provider-key",
    "LANGFUSE_PUBLIC_KEY": "unused",
    "LANGFUSE_SECRET_KEY": "unused",
    "LANGSMITH_API_KEY": "unused",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_TELEMETRY": "False",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "TRACELOOP_TELEMETRY": "false",
    "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental",
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "span_only",
}
LANGSMITH_BATCHES = {
    "use_multipart_endpoint": False,
    "size_limit": 100,
    "size_limit_bytes": 10**7,
    "scale_up_nthreads_limit": 1,
    "scale_up_qsize_trigger": 1000,
    "scale_down_nempty_trigger": 4,
}
LARGE = 100_000  # characters, beyond which a file is stored compressed
REFUSAL = "The scripted provider refuses."


def scripted_reply(protocol, request):
    """Return what the provider answers, or None where it fails."""
    if request.messages[-1].texts == ["Fail."]:
        return None
    usage = Usage(1000, 20, 600, 100 if protocol.name == "messages" else None)
    if request.tools and (len(request.messages) == 1 or protocol.name == "messages"):
        return Reply([ToolCall("call_2", "weather", '{"city": "Oslo"}')], "tool_call", usage)
    return Reply(['{"city": "Oslo"}' if request.output_format else "One, two."], "finished", usage)


class ProviderAndCollector(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/sent/runs":
            self.answer(200, list(self.server.runs.values()))
        else:  # LangSmith asks how its runs should be sent
            self.answer(200, {"batch_ingest_config": LANGSMITH_BATCHES})

    def do_POST(self):
        content = self.rfile.read(int(self.headers["content-length"]))
        path = self.path.partition("?")[0].removeprefix("/v1")
        if path == "/traces":
            self.server.spans += content  # protocol buffers in a row read as one
            self.answer(200, b"")
        elif path == "/runs/batch":
            batch = json.loads(content)
            for run in batch.get("post", []) + batch.get("patch", []):
                given = {name: value for name, value in run.items() if value is not None}
                self.server.runs.setdefault(run["id"], {}).update(given)
            self.answer(200, {})
        elif path == "/embeddings":
            data = [{"object": "embedding", "index": 0, "embedding": [0.5]}]
            usage = {"prompt_tokens": 1, "total_tokens": 1}
            self.answer(200, {"object": "list", "model": "embedder", "data": data, "usage": usage})
        else:
            [protocol] = (each for each in PROTOCOLS.values() if each.path == path)
            self.answer_as_model(protocol, json.loads(content))

    def answer_as_model(self, protocol, body):
        reply = scripted_reply(protocol, protocol.read_request(body))
        envelope = Envelope("1", body["model"], 1_790_000_000)
        if reply is None:
            self.answer(400, protocol.error_body(400, REFUSAL))
        elif body.get("stream"):
            writer = protocol.stream_writer(envelope)
            events = writer.reply_began() + b"".join(map(writer.write, reply.text.partition(" ")))
            events += writer.end_part() + writer.reply_ended(reply)
            self.answer(200, events, "text/event-stream")
        else:
            self.answer(200, protocol.write_reply(reply, envelope))

    def answer(self, status, body, media_type="application/json"):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", media_type)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@cache
def installed(environment):
    # Compiling every module takes far longer than compiling those that are imported.
    return python_with(environment, "--no-compile", *PACKAGES[environment.name])


def run_app(environments, work, packages, app, *arguments, **settings):
    """Run an app in `work`. It writes to `out/`, and the spans that it sends go to `spans.pb`."""
    python = installed(environments / packages)
    (work / "out").mkdir(exist_ok=True)
    server = Server(("127.0.0.1", 0), ProviderAndCollector)
    server.spans, server.runs = b"", {}
    with running(server) as url:
        # Whatever a tool would still send elsewhere ends at this server, which refuses it.
        places = ("ANTHROPIC_BASE_URL", "LANGSMITH_ENDPOINT", "LANGFUSE_BASE_URL", "COLLECTOR")
        settings |= dict.fromkeys((*places, "https_proxy"), url)
        settings |= {"OPENAI_BASE_URL": f"{url}/v1", "no_proxy": "127.0.0.1,localhost"}
        settings |= {"HOME": str(work), "PATH": os.environ["PATH"]}
        command = [python, APPS / f"{app}.py", *arguments]
        subprocess.run(command, cwd=work, env=SETTINGS | settings, check=True)
    if server.spans:
        (work / "spans.pb").write_bytes(server.spans)


# For each tool, the arguments of `run_app`, in turn.
TOOLS = {
    "langfuse": [("tracing", "with_langfuse", way) for way in ("openai", "langchain")],
    "langsmith": [("tracing", "with_langsmith", way) for way in ("wrappers", "langchain")],
    "litellm": [("litellm", "with_litellm")],
    "otel": [("tracing", "with_otel"), ("tracing", "as_otlp_json")],
    "openllmetry": [("openllmetry", "with_openllmetry"), ("openllmetry", "as_otlp_json")],
    "openinference": [("tracing", "with_openinference"), ("tracing", "as_otlp_json")],
    "phoenix": [("tracing", "with_openinference"), ("phoenix", "with_phoenix")],
    "batch": [("tracing", "as_batches")],
}


def write(tool, environments, work):
    """Have a tool write its files, and return their folder."""
    for arguments in TOOLS[tool]:
        run_app(environments, work, *arguments, LANGSMITH_TRACING=str(tool == "langsmith").lower())
    # Tracebacks hold this machine's paths.
    folders = (environments.resolve(), environments, APPS, sys.base_prefix)
    for path in (work / "out").glob("*.json*"):
        text = re.sub("|".join(re.escape(str(folder)) for folder in folders), "", path.read_text())
        path.write_text(text)
        if len(text) > LARGE:
            path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
            path.unlink()
    return work / "out"


if __name__ == "__main__":
    for name in sys.argv[2:] or TOOLS:
        with TemporaryDirectory() as work:
            out = write(name, Path(sys.argv[1]), Path(work))
            shutil.rmtree(WRITTEN / name, ignore_errors=True)
            shutil.copytree(out, WRITTEN / name)
