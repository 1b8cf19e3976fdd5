"""Starts Phoenix, sends it the spans of the OpenInference app, and saves them as its frame."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
from phoenix.client import Client

SPANS = 11


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def when_ready(get):
    deadline = time.time() + 150
    while time.time() < deadline:
        with suppress(httpx.HTTPError):
            if (result := get()) is not None:
                return result
        time.sleep(0.5)
    raise TimeoutError


def all_spans():
    spans = Client(base_url=url).spans.get_spans_dataframe(project_identifier="default")
    return spans.drop(columns="events") if len(spans) == SPANS else None  # events hold paths


ports = {"PHOENIX_PORT": free_port(), "PHOENIX_GRPC_PORT": free_port()}
url = f"http://127.0.0.1:{ports['PHOENIX_PORT']}"
command = [Path(sys.executable).with_name("phoenix"), "serve"]
with subprocess.Popen(command, env=os.environ | ports | {"PHOENIX_HOST": "127.0.0.1"}) as server:
    try:
        when_ready(lambda: httpx.get(f"{url}/healthz").raise_for_status())
        spans = Path("spans.pb").read_bytes()
        headers = {"content-type": "application/x-protobuf"}
        httpx.post(f"{url}/v1/traces", content=spans, headers=headers).raise_for_status()
        frame = when_ready(all_spans)
    finally:
        server.terminate()
for path in Path("out").iterdir():  # the other app's
    path.unlink()
frame.to_json("out/frame.jsonl", orient="records", lines=True)
frame.to_csv("out/frame.csv")
frame.to_parquet("out/frame.parquet")
