import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import nbformat
import psutil
import pytest

TOY_PARAMETERS = """\
table = ""  # a file to read
tickets = 0  # if not 0, only this many runs finish until the file "go" appears
seed = 0  # a negative one fails
"""
TOY_CODE = """\
import os, time
from pathlib import Path

import numpy as np
import threadpoolctl
from oodrisk.notebook import record

def take_ticket(number):
    try:
        Path(os.environ["TOY_FOLDER"], f"ticket-{number}").touch(exist_ok=False)
        return True
    except FileExistsError:
        return False

if tickets and not any(map(take_ticket, range(tickets))):
    while not Path(os.environ["TOY_FOLDER"], "go").exists():
        time.sleep(0.1)
np.linalg.qr(np.random.default_rng(seed).random((300, 300)))  # BLAS threads must survive a fork
record(
    text=Path(table).read_text() if table else "",
    threads=threadpoolctl.threadpool_info()[0]["num_threads"],
    process=os.getpid(),
    inherited=hasattr(np, "left_behind") or "LEFT_BEHIND" in os.environ or "left_behind" in globals(),
    unseeded=np.random.random(),
)
np.left_behind = os.environ["LEFT_BEHIND"] = left_behind = "yes"
"""


class Command:
    """The oodrisk command, started in a test's own folder so that its processes can be told from others."""

    def __init__(self, folder):
        self.folder = folder

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "oodrisk", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.folder, start_new_session=True, **pipes, **options)

    def __call__(self, *arguments, **options):
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate(timeout=600)
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def plan(self, grid, fixed="test_points: 500", chapter="gaussian_risks"):
        text = f"chapter: {chapter}\nparameters: {{{fixed}}}\ngrid: {{{grid}}}\n"
        (self.folder / "plan.yml").write_text(text)
        return "plan.yml"

    def processes(self, containing=""):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.cwd().startswith(str(self.folder)) and containing in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def kernels(self):
        """Those started afresh, and those forked from a template."""
        family, forked = self.processes("oodrisk.batch.template"), []
        for process in family:
            with suppress(psutil.Error):
                forked += [process] if process.parent() in family else []
        return self.processes("ipykernel_launcher") + forked

    @staticmethod
    def wait_until(condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.05)
        return result


@pytest.fixture
def oodrisk(tmp_path):
    # A background job ignores Ctrl-C, and the command would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    command = Command(tmp_path.resolve())
    yield command
    signal.signal(signal.SIGINT, inherited)
    for process in command.processes():
        with suppress(psutil.Error):
            process.kill()


def write_chapter(path, parameters, code):
    cells = [
        nbformat.v4.new_markdown_cell("# Toy"),
        nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell(code),
    ]
    metadata = {"kernelspec": {"name": "python3", "language": "python", "display_name": "Python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), path)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder of modules for every process that the test starts. It hides a library that is slow to load."""
    (folder := tmp_path / "modules").mkdir()
    (folder / "rfc3987_syntax.py").write_text("open(__file__ + '.imported', 'w'); raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    return folder


@pytest.fixture
def toy(site, tmp_path, monkeypatch):
    """Give every process that the test starts one quick chapter, 'toy', in place of the book's."""
    package = site / "toy_chapters"
    package.mkdir()
    (package / "__init__.py").touch()
    (site / "sitecustomize.py").write_text(
        "import sys, toy_chapters\nsys.modules['oodrisk.notebooks'] = toy_chapters"
    )
    write_chapter(package / "toy.ipynb", TOY_PARAMETERS, TOY_CODE)
    monkeypatch.setenv("TOY_FOLDER", str(tmp_path))
    return package


@pytest.fixture
def stand_in(toy, monkeypatch):
    """A 'gaussian_risks' that draws nothing, for tests of which runs are made and not of what they make."""
    write_chapter(toy / "gaussian_risks.ipynb", "d = 200\ntest_points = 20000\nseed = 0", "pass")
    monkeypatch.setattr("oodrisk.batch.chapters.notebooks_folder", lambda: toy)
