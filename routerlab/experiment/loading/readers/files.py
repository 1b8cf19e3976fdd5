"""Finding the files at a path, and handing each to the reader that recognises it."""

import glob
import sys
from dataclasses import replace
from pathlib import Path

from routerlab.errors import RouterlabError
from routerlab.experiment.loading.readers import (
    delimited,
    inspect_ai,
    lm_eval,
    parquet,
    promptfoo,
    records,
    workbook,
)
from routerlab.experiment.loading.readers.contract import (
    ZIP_SIGNATURE,
    Reader,
    ReadOptions,
    ResultsFile,
)
from routerlab.experiment.loading.readers.totals import without_totals
from routerlab.experiment.loading.tables.table import Table

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

# The first reader that recognises a file reads it, so a tool's format goes before the general ones.
READERS: list[Reader] = [
    promptfoo,
    inspect_ai,
    lm_eval,
    parquet,
    workbook,
    records,
    delimited,  # recognises any file, so it stays last
]
MAX_BYTES = 2 * 2**30  # of one file, unpacked
# Hidden files, Excel's lock files, and the lists that Inspect keeps beside its logs.
NOT_RESULTS = (".", "~$", "logs.json", "listing.json", "eval-set.json")


def find_files(path: Path) -> list[Path]:
    """Return the files of results that a file's path, a folder or a pattern stands for."""
    if path.is_dir():
        suffixes = {suffix for reader in READERS for suffix in reader.SUFFIXES}
        files = [
            file
            for file in path.rglob("*")
            if file.suffix.lower() in suffixes
            and file.is_file()
            and not any(part.startswith(NOT_RESULTS) for part in file.relative_to(path).parts)
        ]
    elif path.exists():
        files = [path]
    else:
        files = list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not files:
        raise RouterlabError(f"There is no file of results at {path.absolute()}. Check the path.")
    return sorted(file for file in files if len(files) == 1 or not lm_eval.is_summary(file))


def read_files(files: list[Path], options: ReadOptions) -> list[Table]:
    """Return the files' tables.

    Each of several files may hold one model without saying which. So its tables are named after the
    file, or after its folder if the files' names repeat.
    """
    files = list({file.resolve(): file for file in files}.values())
    are_names_distinct = len({file.stem for file in files}) == len(files)
    tables = []
    for file in files:
        name = None
        if len(files) > 1:
            name = file.stem if are_names_distinct else file.absolute().parent.name
        try:
            for table in _read_file(file, options):
                named = replace(table, name=table.name or name)
                if table.is_user_made:
                    named = without_totals(named, options.columns)
                tables.append(named)
        except UnicodeError as error:
            raise RouterlabError(
                f"{file} is not {options.encoding or 'UTF-8'} text. Save it as UTF-8, or name its "
                "encoding: encoding='cp1252' for Excel's CSV, encoding='utf-16' for its Unicode "
                "text."
            ) from error
        except (KeyError, TypeError, AttributeError) as error:
            raise RouterlabError(
                f"{file} is not laid out as its kind of file should be ({error!r}). Write it "
                "again, or save the results as a plain table."
            ) from error
        except (OSError, ValueError, LookupError, RecursionError, zipfile.BadZipFile) as error:
            raise RouterlabError(f"{file} could not be read: {error}") from error
    return tables


def _read_file(path: Path, options: ReadOptions) -> list[Table]:
    file = ResultsFile(path, options)
    _check_safe_to_read(file)
    reader = next(reader for reader in READERS if reader.recognises(file))
    return reader.read(file)


def _check_safe_to_read(file: ResultsFile) -> None:
    """Raise for a pickle, a compressed file, or one that is too large, packed or unpacked."""
    path, suffix = file.path, file.path.suffix.lower()
    _check_size(path, path.stat().st_size)
    if suffix in (".pkl", ".pickle"):
        raise RouterlabError(
            f"{path} is a pickle, which can run code when opened. If you trust it, pass "
            "pd.read_pickle(path) instead."
        )
    if suffix in (".gz", ".bz2", ".xz", ".zst"):
        raise RouterlabError(f"{path} is compressed. Unpack it first.")
    if file.signature == ZIP_SIGNATURE:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise RouterlabError(
            f"{path} holds {size / 2**30:.1f} GiB, and the limit for one file is "
            f"{MAX_BYTES // 2**30} GiB. Split it, or drop the columns that routing does not need."
        )
