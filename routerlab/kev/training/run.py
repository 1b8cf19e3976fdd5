"""Starting or resuming a training in its folder, and saving the result in kev's format."""

import contextlib
import hashlib
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from routerlab.errors import RouterlabError
from routerlab.kev.model.checkpoint import Checkpoint, read_checkpoint
from routerlab.kev.model.hub import HEAD
from routerlab.kev.model.prompt import load_tokenizer
from routerlab.kev.training.examples import Example
from routerlab.kev.training.schedule import Schedule
from routerlab.kev.training.trainer import Trainer

CONFIG, METRICS, PROGRESS = "training_config.json", "training_metrics.json", "progress.pt"


@dataclass(frozen=True)
class TrainingRun:
    """Everything that decides the result of a training."""

    start: Checkpoint
    examples: list[Example]
    development: list[Example]
    schedule: Schedule

    @property
    def identity(self) -> str:
        """A hash that two runs share only if one can resume where the other stopped.

        Folders and the disk cache store it, so the names of the classes and fields in this `repr`
        must not change.
        """
        described = repr([self.start.fingerprint, self.examples, self.development, self.schedule])
        return hashlib.sha256(described.encode()).hexdigest()

    def train_into(self, folder: Path) -> Checkpoint:
        """Train into a folder, resuming what was interrupted there, and return the result."""
        if self.start.settings.weights == "full":
            raise RouterlabError(f"{self.start.title} has no adapter to train. Start from a base.")
        try:
            self._check_folder(folder)
            if not (folder / HEAD).exists():
                self._train(folder)
        except OSError as error:
            raise RouterlabError(
                f"Training cannot use the folder {folder}: {error.strerror}. Choose another."
            ) from error
        return read_checkpoint(str(folder))

    def _check_folder(self, folder: Path) -> None:
        """Raise if the folder holds anything but the files of this same run."""
        with contextlib.suppress(FileNotFoundError, ValueError, LookupError):
            if json.loads((folder / CONFIG).read_bytes())["identity"] == self.identity:
                return
        # Until a step is saved, an earlier attempt has nothing to lose.
        held = {file.name for file in folder.glob("[!.]*")} - {CONFIG}
        if held:
            raise RouterlabError(
                f"{folder} holds {min(held)}, which is not from a training with these examples "
                "and options. Choose a new folder, or repeat that training exactly to resume it."
            )

    def _train(self, folder: Path) -> None:
        trainer = Trainer(self.start, self.schedule.seed)
        examples = trainer.drop_too_long(self.examples)
        development = trainer.drop_too_long(self.development)
        if not examples:
            raise RouterlabError("There are no examples to train on. Give some that kev can read.")
        folder.mkdir(parents=True, exist_ok=True)
        config = asdict(self.schedule) | {"examples": len(examples), "identity": self.identity}
        (folder / CONFIG).write_text(json.dumps(config, indent=2) + "\n")

        losses = trainer.fit(examples, self.schedule, folder / PROGRESS)
        metrics = trainer.fit_temperature(development)
        (folder / METRICS).write_text(json.dumps(metrics | {"losses": losses}) + "\n")
        load_tokenizer(self.start.base_folder).save_pretrained(folder)
        head, adapter = trainer.network.head.state_dict(), trainer.network.adapter()
        trained = replace(
            self.start.with_temperature(metrics["temperature"]),
            head={name: tensor.cpu() for name, tensor in head.items()},
            adapter={name: tensor.cpu() for name, tensor in adapter.items()},
        )
        trained.write(folder)
        (folder / PROGRESS).unlink(missing_ok=True)
