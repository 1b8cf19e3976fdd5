"""An app behind LiteLLM's proxy, with a callback that saves what the proxy logs of each call."""

import json
import os
import socket
import threading
import time
from pathlib import Path

import anthropic
import litellm
import openai
import uvicorn
from litellm.integrations.custom_logger import CustomLogger
from litellm.proxy import proxy_server
from litellm.proxy.spend_tracking.spend_tracking_utils import get_logging_payload
from scenario import BODIES, CLAUDE, GPT, SESSION, USER, call_openai, user

KEY = "sk-private-proxy-key"
CALLS = len(BODIES) + 4  # with the embedding, and the last three below
payloads, spend_logs = [], []


class Saver(CustomLogger):
    async def async_log_success_event(self, kwargs, response_obj, start_time, end_time):
        # The proxy writes this row to its database, with the spend added.
        row = get_logging_payload(kwargs, response_obj, start_time, end_time)
        spend_logs.append(row | {"spend": kwargs.get("response_cost") or 0})
        payloads.append(kwargs["standard_logging_object"])

    async def async_log_failure_event(self, kwargs, response_obj, start_time, end_time):
        payloads.append(kwargs["standard_logging_object"])


def wait_until(is_so):
    deadline = time.time() + 60
    while not is_so():
        assert time.time() < deadline
        time.sleep(0.05)


models = {GPT: "openai", "text-embedding-3-small": "openai", CLAUDE: "anthropic"}
config = {
    "model_list": [
        {"model_name": name, "litellm_params": {"model": f"{provider}/{name}"}}
        for name, provider in models.items()
    ],
    "general_settings": {"master_key": KEY, "store_prompts_in_spend_logs": True},
    "litellm_settings": {"cache": True, "cache_params": {"type": "local"}},
}
Path("config.yaml").write_text(json.dumps(config))
os.environ["CONFIG_FILE_PATH"] = "config.yaml"
listener = socket.create_server(("127.0.0.1", 0))
server = uvicorn.Server(uvicorn.Config(proxy_server.app, log_level="warning"))
threading.Thread(target=server.run, args=([listener],), daemon=True).start()
wait_until(lambda: server.started)
litellm.logging_callback_manager.add_litellm_callback(Saver())

settings = {
    "base_url": f"http://127.0.0.1:{listener.getsockname()[1]}",
    "api_key": KEY,
    "default_headers": {"x-litellm-session-id": SESSION, "x-litellm-end-user-id": USER},
}
client = openai.OpenAI(**settings)
call_openai(client)
anthropic.Anthropic(**settings).messages.create(**BODIES["messages"])
client.chat.completions.create(**BODIES["turns"])  # which the proxy's cache answers
client.chat.completions.create(model=GPT, messages=[user("Long. " * 400)])
wait_until(lambda: len(payloads) == CALLS - 1)
litellm.turn_off_message_logging = True
client.chat.completions.create(model=GPT, messages=[user("Private.")])
wait_until(lambda: len(payloads) == CALLS)

for name, records in [("payloads", payloads), ("spend-logs", spend_logs)]:
    lines = [json.dumps(record, default=str) + "\n" for record in records]
    Path(f"out/{name}.jsonl").write_text("".join(lines))
