"""An app that LangSmith watches. Each run that it sends is saved as the SDK's `Run`."""

import json
import os
import sys
from pathlib import Path
from urllib.request import urlopen

import anthropic
import langsmith
import openai
from langchain_core.tracers.langchain import wait_for_all_tracers
from langsmith.run_trees import get_cached_client
from langsmith.schemas import Run
from langsmith.wrappers import wrap_anthropic, wrap_openai
from scenario import BODIES, SESSION, USER, call_openai
from through_langchain import call_langchain


@langsmith.traceable(metadata={"thread_id": SESSION, "user_id": USER, "feature": "help"})
def answer():
    if sys.argv[1] == "langchain":
        call_langchain({})
    else:
        call_openai(wrap_openai(openai.OpenAI()))
        wrap_anthropic(anthropic.Anthropic()).messages.create(**BODIES["messages"])


answer()
wait_for_all_tracers()
get_cached_client().flush()
runs = json.load(urlopen(os.environ["COLLECTOR"] + "/sent/runs"))
lines = [Run(**run).model_dump_json() + "\n" for run in runs]
Path(f"out/{sys.argv[1]}.jsonl").write_text("".join(lines))
