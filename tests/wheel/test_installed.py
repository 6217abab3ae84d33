"""The package as a user installs it: in a clean environment, outside the checkout, without torch."""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from oodrisk.batch.chapters import chapter_names

ROOT = Path(__file__).parents[2]
PINS = ("--constraint", ROOT / "requirements.txt")


def call(*command, **options):
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree, so that building leaves nothing in the checkout."""
    folder = tmp_path_factory.mktemp("repository")
    for name in call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    call("git", "init", cwd=folder)
    call("git", "add", ".", cwd=folder)
    call(
        "git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "test", cwd=folder
    )
    return folder


@pytest.fixture(scope="module", autouse=True)
def bytecode():
    """Where Python is told not to keep it, every command would compile its libraries again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield


@pytest.fixture(scope="module")
def wheel(repository):
    call(sys.executable, "-m", "build", "--wheel", "--installer", "uv", cwd=repository)
    (built,) = (repository / "dist").glob("*.whl")
    return built


@pytest.fixture(scope="module")
def environment(wheel, tmp_path_factory):
    """It has what the wheel requires, which uv installs far faster than pip, and nothing else."""
    folder = tmp_path_factory.mktemp("environment")
    call(sys.executable, "-m", "venv", "--without-pip", folder)
    call(sys.executable, "-m", "uv", "pip", "install", "--python", folder, *PINS, "pip", wheel)
    return folder / "bin"


@pytest.fixture(scope="module")
def installed(repository, wheel, environment):
    """For each source, the files that pip installs from it. The wheel stays installed."""
    (packages,) = environment.parent.glob("lib/*/site-packages")
    files = {}
    for name, source in {"git": f"git+{repository.as_uri()}", "wheel": wheel}.items():
        call(environment / "pip", "uninstall", "--yes", "oodrisk")
        call(environment / "pip", "install", "--no-compile", *PINS, source)
        paths = [environment / "oodrisk", *packages.glob("oodrisk-*/METADATA"), *packages.glob("oodrisk/**")]
        files[name] = {path: hashlib.sha256(path.read_bytes()).digest() for path in paths if path.is_file()}
    return files


@pytest.fixture(scope="module")
def command(installed, environment):
    return environment / "oodrisk"


def test_a_git_url_installs_the_same_as_the_wheel(installed):
    """So the tests below hold for both."""
    assert installed["git"] == installed["wheel"]


def test_everything_is_packaged_and_torch_is_not(command, environment):
    (packages,) = environment.parent.glob("lib/*/site-packages")
    assert not (packages / "torch").exists()
    wanted = [
        path.relative_to(ROOT / "lib")
        for path in (ROOT / "lib" / "oodrisk").rglob("*.*")
        if path.suffix != ".pyc"
    ]
    wanted += [
        Path("oodrisk", path.relative_to(ROOT)) for path in (ROOT / "notebooks" / "results").glob("*.json")
    ]
    assert [path for path in wanted if not (packages / path).exists()] == []
    assert len(call(command, "list", cwd=packages.parent).splitlines()) == len(chapter_names())


def test_run_sweep_and_fit(command, tmp_path):
    small = ["-p", "n", 60, "-p", "d", 50, "-p", "trials", 4]
    call(command, "run", "monotonic_relations", *small, "--out", "run", cwd=tmp_path)
    assert (tmp_path / "run" / "figures" / "figure_3_right.png").exists()

    (tmp_path / "plan.yml").write_text("chapter: gaussian_risks\ngrid: {d: [5, 6]}")
    assert "2 of 2 runs succeeded" in call(command, "sweep", "plan.yml", "--out", "sweep", cwd=tmp_path)

    rows = [f"m{k},{0.6 + 0.02 * k:.2f},{0.5 + 0.016 * k + 0.002 * (k % 3):.3f}" for k in range(15)]
    (tmp_path / "scores.csv").write_text("\n".join(["model,a,b", *rows]))
    fitted = call(
        command, "fit", "scores.csv", "--id", "a", "--ood", "b", "--json", "--out", "fit", cwd=tmp_path
    )
    assert json.loads(fitted)["fits"]["linear"]["slope"] == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("chapter", ["detectors", "domain_spectra"])
def test_stored_vision_results_are_drawn_without_torch(command, chapter, tmp_path):
    call(command, "run", chapter, "--out", "out", cwd=tmp_path)
    assert list((tmp_path / "out" / "figures").glob("*.png"))


@pytest.mark.parametrize("run", ["digits", "detectors -p preset detr"])
def test_a_run_of_a_network_names_its_extra(command, run, tmp_path):
    arguments = [command, "run", *run.split(), "--out", "out"]
    result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert 'pip install ".[vision]"' in result.stderr
