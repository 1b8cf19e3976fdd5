"""Commands run by `python -m routerlab.serve -- ...`, and the configs that they run under."""

import json
import os
import subprocess
import sys

from aiohttp import web

from tests.serve.replies import kev_answer

LAUNCHER = [sys.executable, "-m", "routerlab.serve"]


def write_config(folder, routes, kev=None, **keys):
    """With `kev`, texts that say "hard" go to the route large, and others to small."""
    keys = {"format": 1, "routes": routes, "default_route": next(iter(routes))} | keys
    if kev:
        keys |= {"kev_url": f"{kev.url}/systemone", "kev_timeout_s": 60}
        kev.script = lambda seen: web.json_response(kev_answer(_route_for(seen)))
    (folder / "routerlab.yaml").write_text(json.dumps({"records": False} | keys))


def _route_for(seen):
    state = seen.body["state"]
    words = state if isinstance(state, str) else state["latest_user"]
    return "large" if "hard" in words else "small"


def _start(folder, *arguments, env=None, launcher=LAUNCHER):
    """Start the launcher in a process group of its own, with none of the user's keys or files."""
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    return subprocess.Popen(
        [*launcher, *arguments],
        cwd=folder,
        env=kept | {"HOME": str(folder), "TMPDIR": str(folder)} | (env or {}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def launch(folder, *arguments, converse=None, **options):
    """Run the launcher to its end. `converse` gets the process while it runs."""
    process = _start(folder, *arguments, **options)
    try:
        if converse:
            converse(process)
        output, errors = process.communicate(timeout=120)
    finally:
        process.terminate()
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def table(ended):
    """The rows of the summary's table, by route."""
    lines = ended.stderr.partition("tokens out")[2].partition("\nRequests:")[0].splitlines()[1:]
    return {line.split()[0]: line.split(maxsplit=5)[1:] for line in lines}
