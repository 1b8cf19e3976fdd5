"""The Dockerfile's steps, carried out under a folder instead of by a Docker engine."""

import json
import os
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

import routerlab as rl
from tests.install.environments import ENDPOINT, FULL, conda_python, variables
from tests.install.jobs import FIXTURES, serving, stored_decisions, upstream, write_config
from tests.serve.harness import rows, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


def instructions(root):
    """Yield each instruction and its argument, with the image's own paths moved under `root`."""
    text = (ENDPOINT / "Dockerfile").read_text().replace("\\\n", "")
    text = re.sub(r"/(opt|etc|var/lib)/routerlab", rf"{root}\g<0>", text)
    if os.geteuid() != 0:  # only root can act as another user
        user = re.search(r"^USER (.*)", text, re.MULTILINE)[1]
        text = text.replace(user, f"{os.geteuid()}:{os.getegid()}")
    yield from re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE)


def copy_context(destination):
    """Copy the files that .dockerignore lets through."""
    for pattern in re.findall(r"^!(.*)", (FULL / ".dockerignore").read_text(), re.MULTILINE):
        for source in FULL.glob(pattern):
            copy = destination / source.relative_to(FULL)
            copy.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copy)(source, copy)


def build(root):
    """Carry out the steps, and return how the image's process is started."""
    folder_variables = ("XDG_", "HF_HOME", "HF_HUB_CACHE", "ROUTERLAB_")
    env = {key: value for key, value in variables().items() if not key.startswith(folder_variables)}
    image = SimpleNamespace(command=[], env=env)
    for instruction, argument in instructions(root):
        match instruction, argument.split():
            case "FROM", [base]:
                python = conda_python(root / "usr", re.fullmatch(r"python:(.*)-slim", base)[1])
                env["PATH"] = f"{python.parent}:{env['PATH']}"
            case "COPY", [".", destination]:
                copy_context(root / destination)
            case "RUN", _:
                subprocess.run(argument, shell=True, env=env, cwd=root, check=True)
            case "ENV", pairs:
                env.update(pair.split("=") for pair in pairs)
            case "USER", [ids]:
                image.user, image.group = map(int, ids.split(":"))
            case "ENTRYPOINT" | "CMD", _:
                image.command += json.loads(argument)  # fails for the form that starts a shell
            case _:
                assert instruction in ("EXPOSE", "VOLUME"), f"{instruction} is not carried out"
    return image


def test_the_image_serves_an_export_as_a_plain_user(folder):
    image, config = build(folder), folder / "etc/routerlab"
    assert image.user != 0
    env = image.env | {"ROUTERLAB_TOKEN": "a-token-for-this-test"}
    options = {"user": image.user, "group": image.group, "env": env}
    headers = {"authorization": f"Bearer {env['ROUTERLAB_TOKEN']}"}
    rl.save_router(rl.load_router(FIXTURES / "export-1-blend"), config)

    refused = subprocess.run(image.command, cwd=folder, capture_output=True, timeout=120, **options)
    assert refused.returncode == 1 and b"auth_token_env" in refused.stderr

    with upstream("provider") as provider:
        keys = {"router": "trained", "auth_token_env": "ROUTERLAB_TOKEN", "kev_timeout_s": 60}
        write_config(config, provider, **keys)
        with serving(image.command, folder, **options) as client:
            assert client.ask().status == 401
            wait_until(lambda: client.ask("Loaded?", headers=headers).went[1] != "fail-open")
            for text, model in stored_decisions("blend").items():
                assert client.ask(text, headers=headers).went == (model, "router")

    volume = folder / "var/lib/routerlab"
    (records,) = volume.rglob("records.sqlite")
    assert records.stat().st_uid == image.user and rows(records)
    assert any(volume.rglob("*.onnx"))
