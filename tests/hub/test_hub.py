import subprocess
import sys
from pathlib import Path


def test_loading_from_the_hub():
    """Run the cases beside this file, in a process that can reach only a stand-in for the Hub."""
    command = [sys.executable, "-m", "tests.hub.stand_in", "--quiet"]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
