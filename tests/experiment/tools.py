"""Runs promptfoo, Inspect AI and lm-evaluation-harness against a scripted model.

Each is installed in an environment of its own. To write `written/` again:

    python -m tests.experiment.tools FOLDER_FOR_THE_ENVIRONMENTS
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.collecting.scripted import SUMS, adder, scripted

WRITTEN = Path(__file__).with_name("written")
BROKEN = "What is 9 plus 19?"  # small's call for it fails, where the tool can go on after that
MODELS = ("small", "large")
OFFLINE = {
    "OPENAI_API_KEY": "unused",
    "LOCAL_API_KEY": "unused",
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_DISABLE_SHARING": "1",
    "PROMPTFOO_DISABLE_REMOTE_GENERATION": "1",
    "PROMPTFOO_FAILED_TEST_EXIT_CODE": "0",
}
INSPECT_TASK = r"""
import re
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalLog, read_eval_log, write_eval_log
from inspect_ai.model import ChatMessageSystem, ChatMessageUser
from inspect_ai.scorer import match, model_graded_qa

samples = [Sample(question, target=answer) for question, answer in {sums}.items()]
system = ChatMessageSystem(content="Be brief.")
samples[0].input = [system, ChatMessageUser(content=samples[0].input)]
for model, log_format in [("small", "eval"), ("large", "json")]:
    task = Task(samples, scorer=[match(), model_graded_qa(partial_credit=True)], name="sums")
    [log] = eval(task, model="openai-api/local/" + model, model_base_url="{url}", log_dir="out",
                 log_format=log_format, fail_on_error=False, display="none")
    # Tracebacks hold this machine's paths.
    text = read_eval_log(log.location).model_dump_json()
    text = re.sub(r'("traceback(_ansi)?":")([^"\\]|\\.)*', r"\1", text)
    write_eval_log(EvalLog.model_validate_json(text), log.location)
"""


def failing_once(request):
    if "GRADE" in json.dumps(request):
        return "GRADE: P"
    broken = request["model"] == "small" and BROKEN in json.dumps(request)
    return 400 if broken else adder(request)


def run(model, *command, cwd):
    home = {"HOME": str(cwd), "HF_HOME": str(cwd / "hub")}
    # Whatever a tool would still send elsewhere ends at the scripted model, which refuses it.
    proxy = {"https_proxy": model.url.removesuffix("/v1"), "no_proxy": "127.0.0.1"}
    proxy |= {name.upper(): value for name, value in proxy.items()}
    subprocess.run(command, cwd=cwd, env=os.environ | OFFLINE | home | proxy, check=True)


def python_with(folder, *packages):
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin" / "pip", "install", "--quiet", *packages], check=True)
    return folder / "bin" / "python"


def promptfoo(environment, work):
    install = ["npm", "install", "--silent", "--prefix", environment, "promptfoo@0.121.20"]
    subprocess.run([*install, "--ignore-scripts"], check=True)
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "{{sum}}"}]
    with scripted(failing_once) as model:
        providers = [
            {"id": f"openai:chat:{name}", "config": {"apiBaseUrl": model.url}}
            for name in ("small", "gpt-4o")  # promptfoo knows the price of one of them
        ]
        providers[0]["label"] = "small"
        config = {
            "providers": providers,
            "prompts": ["Answer this. {{sum}}", json.dumps(chat)],
            "tests": [
                {"vars": {"sum": question}, "assert": [{"type": "equals", "value": answer}]}
                for question, answer in SUMS.items()
            ],
        }
        (work / "config.json").write_text(json.dumps(config))
        command = [environment / "node_modules/.bin/promptfoo", "eval", "-c", "config.json"]
        (work / "out").mkdir()
        run(model, *command, "--no-table", "-o", "out/fresh.json", cwd=work)
        run(model, *command, "--no-table", "-o", "out/cached.jsonl", cwd=work)


def inspect(environment, work):
    python = python_with(environment, "inspect-ai==0.3.299", "openai")
    with scripted(failing_once) as model:
        run(model, python, "-c", INSPECT_TASK.format(sums=SUMS, url=model.url), cwd=work)


def lm_eval(environment, work):
    python = python_with(environment, "lm-eval[api]==0.4.13")
    sums = [{"question": q, "answer": a, "options": [a, "999"]} for q, a in SUMS.items()]
    (work / "sums.json").write_text(json.dumps(sums))
    first = {"function": "take_first"}
    digit = {"function": "regex", "regex_pattern": "([0-9])"}
    task = {
        "task": "sums",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": "sums.json", "train": "sums.json"}},
        "test_split": "test",
        "fewshot_split": "train",
        "num_fewshot": 2,
        "output_type": "generate_until",
        "doc_to_text": "Question: {{question}}\nAnswer:",
        "doc_to_target": "answer",
        "metric_list": [{"metric": "exact_match"}],
        "filter_list": [
            {"name": "whole", "filter": [first]},
            {"name": "first-digit", "filter": [digit, first]},
        ],
    }
    choices = {key: value for key, value in task.items() if key != "filter_list"} | {
        "task": "choices",
        "output_type": "multiple_choice",
        "doc_to_choice": "options",
        "doc_to_target": 0,
        "metric_list": [{"metric": "acc"}, {"metric": "acc_norm"}],
    }
    (work / "tasks").mkdir()
    (work / "tasks" / "choices.yaml").write_text(json.dumps(choices))
    (work / "tasks" / "sums.yaml").write_text(json.dumps(task))
    with scripted() as model:
        for name in MODELS:
            run(
                *(model, python, "-m", "lm_eval", "--model", "local-chat-completions"),
                *("--model_args", f"model=org/{name},base_url={model.url}/chat/completions"),
                *("--tasks", "sums", "--include_path", "tasks", "--apply_chat_template"),
                *("--log_samples", "--output_path", "out/sums"),
                cwd=work,
            )
            # A chat endpoint gives no likelihoods, so the harness's own random model answers.
            run(
                *(model, python, "-m", "lm_eval", "--model", "dummy", "--seed", str(ord(name[0]))),
                *("--model_args", f"model=org/{name}", "--tasks", "choices"),
                *("--include_path", "tasks", "--log_samples", "--output_path", "out/choices"),
                cwd=work,
            )


TOOLS = {"promptfoo": promptfoo, "inspect": inspect, "lm_eval": lm_eval}

if __name__ == "__main__":
    for name in sys.argv[2:] or TOOLS:
        with TemporaryDirectory() as work:
            TOOLS[name](Path(sys.argv[1], name), Path(work))
            shutil.rmtree(WRITTEN / name, ignore_errors=True)
            shutil.copytree(Path(work, "out"), WRITTEN / name)
