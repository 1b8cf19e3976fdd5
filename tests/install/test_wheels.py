"""Both installs as a user makes them, used from outside the checkout."""

import sys
import venv
import zipfile
from importlib.metadata import distribution, distributions

import pytest

from tests.install.environments import ENDPOINT, FULL, attempt, by_name, installed, project, run
from tests.install.jobs import check_endpoint, check_main_job

MAX_ENDPOINT_MB = 400


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """The wheel of each install, under its source folder."""

    def build(source):
        output = tmp_path_factory.mktemp("wheel")
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", source, cwd=output)
        return next(output.glob("*.whl"))

    return {source: build(source) for source in (FULL, ENDPOINT)}


def pip_install(python, *arguments):
    run(sys.executable, "-m", "pip", "--python", python, "install", *arguments)


def environment_with(wheel, folder):
    """Install a wheel without its dependencies, and return the interpreter and site-packages."""
    venv.create(folder / "env")
    pip_install(python := folder / "env/bin/python", "--no-deps", wheel)
    return python, next(folder.glob("env/lib/*/site-packages"))


def dependencies_of(requirements):
    """Yield the installed packages that these requirements bring in, some more than once."""
    for name, requirement in by_name(requirements).items():
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            yield (package := distribution(name))
            yield from dependencies_of(package.requires or ())


def check_notebooks(python, folder):
    run(python, "-m", "routerlab", "--notebooks", "lab", cwd=folder)
    copied = sorted(file.name for file in folder.glob("lab/notebooks/*"))
    assert copied == sorted(file.name for file in FULL.glob("notebooks/*.ipynb"))
    (edited := folder / "lab/notebooks" / copied[0]).write_text("mine")
    run(python, "-m", "routerlab", "--notebooks", "lab", cwd=folder)
    assert edited.read_text() == "mine"


def check_the_lab_asks_for_the_full_install(python, folder):
    for use in (["-c", "import routerlab as rl; rl.compare"], ["-m", "routerlab", "results.csv"]):
        result = attempt(python, *use, cwd=folder)
        assert result.returncode == 1
        assert "Install the full routerlab (`pip install .`" in result.stderr
    assert "Traceback" not in result.stderr


def megabytes(folder):
    return int(run("du", "-sk", folder).split()[0]) * 1024 / 1e6


def test_the_full_wheel_works_outside_the_checkout(wheels, folder):
    """Only routerlab is installed anew; the slow test installs its dependencies too."""
    python, packages = environment_with(wheels[FULL], folder)
    own_packages = [path for path in sys.path if path.endswith("site-packages")]
    (packages / "dependencies.pth").write_text("\n".join(own_packages))
    check_main_job(python, folder)
    check_notebooks(python, folder)


def test_the_endpoints_wheel_serves_with_only_what_it_declares(wheels, folder):
    python, packages = environment_with(wheels[ENDPOINT], folder)
    for package in dependencies_of(project(ENDPOINT)["dependencies"]):
        for name in {file.parts[0] for file in package.files} - {".."}:
            if not (packages / name).exists():
                (packages / name).symlink_to(package.locate_file(name))
    check_endpoint(python, folder)
    check_the_lab_asks_for_the_full_install(python, folder)


def test_either_install_replaces_the_other_whole(wheels, folder):
    python, packages = environment_with(wheels[FULL], folder)
    names = zipfile.ZipFile(wheels[FULL]).namelist()
    source_files = [name for name in names if name.startswith("routerlab/")]
    for source in (ENDPOINT, FULL):
        pip_install(python, "--no-deps", wheels[source])
        (only,) = distributions(path=[str(packages)])
        assert only.version == project(source)["version"]
        assert [name for name in source_files if not (packages / name).exists()] == []
    check_notebooks(python, folder)


def test_both_wheels_hold_the_same_files(wheels):
    def contents(source):
        files = zipfile.ZipFile(wheels[source]).infolist()
        return {
            (file.filename.split(".data/")[-1], file.CRC)
            for file in files
            if ".dist-info/" not in file.filename and not file.filename.endswith("/LICENSE")
        }

    assert contents(ENDPOINT) == contents(FULL)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_pip_installs_the_endpoint_from_git_and_then_the_rest(folder):
    venv.create(folder / "env", with_pip=True)
    python, repository = folder / "env/bin/python", f"git+{FULL.as_uri()}"
    locked = ["--constraint", FULL / "requirements.lock"]

    pip_install(python, *locked, f"{repository}#subdirectory=serve")
    endpoint_size = megabytes(folder / "env")
    assert not {"altair", "ipython", "jupyterlab", "pandas", "torch"} & installed(python).keys()
    check_endpoint(python, folder)
    check_the_lab_asks_for_the_full_install(python, folder)

    pip_install(python, *locked, repository)
    print(f"The endpoint takes {endpoint_size:.0f} MB, and all {megabytes(folder / 'env'):.0f} MB.")
    assert installed(python)["routerlab"] == project(FULL)["version"]
    check_main_job(python, folder)
    check_notebooks(python, folder)
    assert endpoint_size < MAX_ENDPOINT_MB
