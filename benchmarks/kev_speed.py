"""Time kev's routing request at Qwen3-0.6B's shape, beside kev's own default for a CPU.

    python -m benchmarks.kev_speed [--repeats N]

That default is float32 with eager attention, the adapter merged and no vocabulary head, in one
packed pass. The weights are random, so this says nothing about accuracy, nor about which precision
"auto" would accept for a real checkpoint. It needs about 8 GB of memory.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from routerlab.kev import Kev
from routerlab.kev.model.checkpoint import Checkpoint
from routerlab.kev.model.network import Network
from routerlab.kev.model.precision import PRECISIONS
from routerlab.kev.model.prompt import DELIMITERS
from routerlab.kev.questions import COMPLEXITY, route_question
from routerlab.kev.request import parse_request
from routerlab.kev.training.new_checkpoint import new_checkpoint

SHAPE = transformers.Qwen3Config(
    vocab_size=151_936,
    hidden_size=1024,
    intermediate_size=3072,
    num_hidden_layers=28,
    num_attention_heads=16,
    num_key_value_heads=8,
    head_dim=128,
    tie_word_embeddings=True,
)
ROUTES = {
    "fast": "Facts, extracting, labelling, small edits",
    "code": "Writing, fixing and restructuring software",
    "powerful": "Hard reasoning, design, long texts, weighty choices",
}
QUESTIONS = {"model_route": route_question(ROUTES), "complexity": COMPLEXITY}
WORDS = [" please", " tell", " me", " why", " the", " nightly", " report", " is", " late", " again"]
LENGTHS = (100, 500)  # tokens in the message; each of those words is one


def write_base(folder):
    with torch.device("meta"):
        model = transformers.Qwen3ForCausalLM(SHAPE).bfloat16()
    model.to_empty(device="cpu").tie_weights()
    noise = (torch.randn(2**22) * 0.02).bfloat16()  # drawn once, as drawing is slow
    for weight in model.parameters():
        for part in weight.data.view(-1).split(len(noise)):
            part.copy_(noise.roll(int(torch.randint(2**22, ())))[: len(part)])
        if weight.ndim == 1:
            weight.data.fill_(1)
    model.save_pretrained(folder)
    tokenizer = Tokenizer.from_file(hf_hub_download("HuggingFaceTB/SmolLM2-135M", "tokenizer.json"))
    tokenizer.add_special_tokens(list(DELIMITERS))
    transformers.TokenizersBackend(tokenizer_object=tokenizer).save_pretrained(folder)


def write_checkpoint(base, folder):
    """Save a random checkpoint, and return its network in plain float32."""
    start = new_checkpoint(str(base))
    network = Network(start)
    weights = network.head.state_dict(), network.adapter(), start.adapter_config
    folder.mkdir()
    Checkpoint("random", start.settings, *weights).write(folder)
    network.merge_adapter()
    network.backbone.set_attn_implementation("eager")
    return network


@torch.inference_mode()
def baseline(network, request):
    state, questions = parse_request(request)
    packed = network.prompt_builder.pack(state, questions.values())
    mask = torch.where(packed.attention_mask(), 0, torch.finfo(torch.float32).min)[None, None]
    ids, positions = torch.tensor([packed.ids]), torch.tensor([packed.positions])
    # The head's few products are left out, in the baseline's favour.
    return network.backbone(ids, mask, positions, use_cache=False)


def timed(answer, repeats):
    """Return the median wall and CPU milliseconds for each length, after one pass to warm up."""
    results = []
    for length in LENGTHS:
        request = {"state": "".join(WORDS * (length // len(WORDS))), "questions": QUESTIONS}
        runs = []
        for _ in range(repeats + 1):
            wall, cpu = time.perf_counter(), time.process_time()
            answer(request)
            runs.append((time.perf_counter() - wall, time.process_time() - cpu))
        results.append([1000 * statistics.median(kind) for kind in zip(*runs[1:], strict=True)])
    return results


def show(name, ours, theirs):
    for length, (wall, cpu), (their_wall, their_cpu) in zip(LENGTHS, ours, theirs, strict=True):
        print(
            f"{name:16}{length:6}{wall:9.0f}{their_wall / wall:7.1f}x"
            f"{cpu:9.0f}{their_cpu / cpu:7.1f}x",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--precisions", nargs="+", default=[*PRECISIONS, "auto"])
    options = parser.parse_args()
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        base, checkpoint = Path(scratch, "base"), Path(scratch, "checkpoint")
        write_base(base)
        network = write_checkpoint(base, checkpoint)
        print(f"{torch.get_num_threads()} threads, median of {options.repeats}")
        print(f"{'':16}{'tokens':>6}{'wall ms':>9}{'gain':>8}{'CPU ms':>9}{'gain':>8}")
        theirs = timed(lambda request: baseline(network, request), options.repeats)
        show("float32 eager", theirs, theirs)
        for precision in options.precisions:
            kev = Kev.load(checkpoint, precision)
            name = f"auto: {kev.precision}" if precision == "auto" else precision
            show(name, timed(kev.answer, options.repeats), theirs)
            del kev


if __name__ == "__main__":
    main()
