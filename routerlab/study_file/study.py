"""Writing and reading a whole study.

The file holds what was measured, which is slow to make. Curves, intervals and the advice follow
from that quickly, and are worked out again.
"""

import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError

from routerlab.errors import RouterlabError
from routerlab.evaluation.advice.situation import Situation, check_situation
from routerlab.evaluation.candidate import Candidate, RouterSetting
from routerlab.evaluation.comparison import Comparison
from routerlab.lab.working_point import WorkingPoint
from routerlab.study_file.archive import Archive
from routerlab.study_file.experiment import restore_experiment, store_experiment
from routerlab.study_file.forecasts import StoredForecasts, restore_point, store_point
from routerlab.study_file.routers import restore_router, store_router

DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError),  # of the ZIP
    *(SafetensorError, ValueError, LookupError, TypeError, AttributeError),  # of what it holds
)


def write_study(working: WorkingPoint, path: Path) -> None:
    """Write a study, with its situation, its working point and the ratings so far."""
    comparison, archive = working.comparison, Archive()
    candidates = list(comparison.candidates.values())
    forecasts = StoredForecasts(archive, comparison.experiment.models)
    routers = [
        {
            "name": candidate.name,
            "fitted": store_router(candidate.router, archive),
            "left_out": [
                {"k": setting.k, "forecast": forecasts.store(forecast)}
                for setting, forecast in candidate.left_out.items()
            ],
        }
        for candidate in candidates
    ]
    archive.manifest = {
        "situation": asdict(working.situation),
        "point": store_point(working.point) if working.moved else None,
        "ratings": working.ratings,
        "notes": comparison.notes,
        "routers": routers,
        "fold_of_input": archive.add(candidates[0].fold_of_input),
        "validation": forecasts.store_nested(comparison.nested),
        "experiment": store_experiment(comparison.experiment, archive),
    }
    archive.write(path)


def read_study(path: Path) -> WorkingPoint:
    """Return the study that `write_study` wrote, or raise an error that says what the file is."""
    try:
        return _restore(Archive.read(path), path)
    except RouterlabError:
        raise
    except PermissionError as error:
        raise RouterlabError(
            f"{error.filename} cannot be read: {error.strerror}. A study is saved for its owner "
            "alone, who can share it with chmod."
        ) from error
    except (OSError, *DAMAGE) as error:
        raise RouterlabError(
            f"The study in {path} is damaged ({type(error).__name__}: {error}). Save or copy it "
            "again."
        ) from error


def _restore(archive: Archive, path: Path) -> WorkingPoint:
    stored = archive.manifest
    experiment = restore_experiment(stored["experiment"], archive, path)
    forecasts = StoredForecasts(archive, experiment.models)
    candidates = [
        Candidate(
            name=router["name"],
            router=restore_router(router["fitted"], archive, experiment),
            experiment=experiment,
            fold_of_input=archive.get(stored["fold_of_input"]),
            left_out={
                RouterSetting(router["name"], each["k"]): forecasts.restore(each["forecast"])
                for each in router["left_out"]
            },
        )
        for router in stored["routers"]
    ]
    nested = forecasts.restore_nested(stored["validation"])
    comparison = Comparison.of_measured(candidates, nested, tuple(stored["notes"]))
    situation = check_situation(Situation(**stored["situation"]), experiment)
    working = WorkingPoint(comparison, situation)
    working.saved_ratings = stored["ratings"]
    if stored["point"]:
        working.move(restore_point(stored["point"]))
    return working
