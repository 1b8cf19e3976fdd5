"""Train the starter checkpoint, and put it in the package. Run it again to resume.

python data/starter/train.py [FOLDER]
"""

import shutil
import sys
from pathlib import Path

from examples import requests

from routerlab.kev import Kev
from routerlab.kev.model.checkpoint import STARTER
from routerlab.kev.model.hub import ADAPTER, ADAPTER_CONFIG, HEAD

BASE = "HuggingFaceTB/SmolLM2-135M@93efa2f097d58c2a74874c7e644dbc9b0cee75a2"

if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else "build/starter")
    training, development = requests(8000, 400)
    Kev.train(
        training,
        folder,
        base=BASE,
        development=development,
        learning_rate=6e-4,
        rank=4,
        head_dim=128,
        option_isolation=True,  # each route is judged on its own, however many there are
    )
    STARTER.mkdir(exist_ok=True)
    for name in (ADAPTER, ADAPTER_CONFIG, HEAD):
        shutil.copyfile(folder / name, STARTER / name)
