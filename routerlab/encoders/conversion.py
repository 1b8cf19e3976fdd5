"""Converting a sentence-transformers model to ONNX, so that an export needs no torch."""

import copy
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer

from routerlab.encoders.converted import MODEL, ConvertedEncoder, write_settings
from routerlab.encoders.onnx_encoder import TOKENIZER

CHECK_TEXTS = (
    "Hi",
    "",
    "  Why does THIS Café fail?\n\tdef f(x): return x[0] ** 2  # [SEP] </s> 🙂 ",
    "请证明素数有无穷多个。Сколько стоит билет? ما هي عاصمة مصر؟",
    " ".join(f"Step {number} follows from the last." for number in range(150)),
)
MAX_DISTANCE = 1e-3  # between unit vectors; rounding alone gives about 1e-6


class _WholeModel(torch.nn.Module):
    """Every module of a model, as a function from one text's token ids to its vector."""

    def __init__(self, model: SentenceTransformer) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
        features = {"input_ids": input_ids, "attention_mask": torch.ones_like(input_ids)}
        vectors: torch.Tensor = self.model(features)["sentence_embedding"]
        return vectors[0, : self.model.truncate_dim]


def convert(original: SentenceTransformer, folder: Path) -> ConvertedEncoder:
    """Write a model's ONNX form in an empty folder, and return it. Raise if the two disagree."""
    model = copy.deepcopy(original).to("cpu", torch.float32)  # as the endpoint will run it
    tokenizer = Tokenizer.from_str(model.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    if model.max_seq_length:
        tokenizer.enable_truncation(model.max_seq_length, direction=model.tokenizer.truncation_side)
    tokenizer.save(str(folder / TOKENIZER), pretty=False)
    _write_model(model, tokenizer.encode("An example of a text.").ids, folder / MODEL)
    write_settings(folder, prompt=model.prompts.get(model.default_prompt_name or "") or "")

    converted = ConvertedEncoder(folder)
    for text in CHECK_TEXTS:
        (vector,) = converted.encode([text])
        distance = np.linalg.norm(vector - model.encode(text, normalize_embeddings=True))
        if not distance <= MAX_DISTANCE:  # also true of NaN
            raise ValueError(f"its vectors differ from the original's, by {distance:.2g}")
    return converted


def _write_model(model: SentenceTransformer, example_ids: list[int], file: Path) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # or it warns of missing torchvision
    with warnings.catch_warnings(action="ignore"):  # they are about torch's own internals
        program = torch.onnx.export(
            _WholeModel(model).eval(),
            (torch.tensor([example_ids]),),
            dynamic_shapes={"input_ids": {1: torch.export.Dim.DYNAMIC}},
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    program.save(file)
