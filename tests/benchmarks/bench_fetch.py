"""Fetching, checking and unpacking a synthetic archive from a server on this machine."""

import hashlib
import os
import shutil
import sys
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np

from oodrisk.downloads.sources import RemoteFile, Source
from tests.benchmarks.harness import Row, timed_command

IMAGE_BYTES = 160_000  # about one of COCO's photographs
IMAGE_COUNTS = (500, 5000)  # COCO's val2017 has 5,000

# The real command, on a data set whose only address is our server's.
OODRISK = """
import sys
from oodrisk.cli import main
from oodrisk.downloads.sources import SOURCES, RemoteFile, Source
SOURCES["synthetic"] = {source!r}
sys.exit(main(["fetch", "synthetic", "--yes", "--data", "."]))
"""
# It hashes the bytes as they arrive, and so reads the archive only to unpack it.
PLAIN = """
import hashlib, os, shutil, urllib.request
digest = hashlib.md5()
with urllib.request.urlopen({url!r}) as response, open({name!r}, "wb") as archive:
    while chunk := response.read(2**20):
        digest.update(chunk)
        archive.write(chunk)
assert digest.hexdigest() == {digest!r}
shutil.unpack_archive({name!r}, "synthetic")
os.remove({name!r})
"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


def md5(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "md5").hexdigest()


def digests(folder):
    return {path.name: md5(path) for path in (folder / "images").iterdir()}


def make_archive(served, kind, images):
    """An archive in `served` of files that compress no better than photographs, and their digests."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "images").mkdir()
        for index in range(images):
            Path(scratch, "images", f"{index}.jpg").write_bytes(rng.bytes(IMAGE_BYTES))
        archive = shutil.make_archive(served / "archive", kind, scratch, "images")
        return Path(archive), digests(Path(scratch))


def measure(program, expected):
    """(seconds, peak MB) of the best of three runs of `program`, which must unpack the `expected` files."""
    runs, environment = [], os.environ | {"no_proxy": "127.0.0.1"}
    for _ in range(3):
        with tempfile.TemporaryDirectory() as data:
            runs.append(timed_command([sys.executable, "-c", program], cwd=data, env=environment))
            assert digests(Path(data, "synthetic")) == expected
    return min(runs)


def compare(served, address, kind, images):
    archive, expected = make_archive(served, kind, images)
    url, digest, size = f"{address}/{archive.name}", md5(archive), archive.stat().st_size
    source = Source("Synthetic", "synthetic", "None.", (RemoteFile(url, f"md5:{digest}", size, ("images",)),))
    seconds, peak = measure(OODRISK.format(source=source), expected)
    peer_seconds, peer_peak = measure(PLAIN.format(url=url, name=archive.name, digest=digest), expected)
    archive.unlink()
    return Row(
        "`oodrisk fetch`",
        f"{kind} of {images:,} files, {size / 1e6:,.0f} MB",
        seconds,
        f"urllib, hashlib and shutil, in {peer_peak:,.0f} MB",
        peer_seconds,
        "the same files",
        peak,
    )


def run(image_counts=IMAGE_COUNTS):
    with (
        tempfile.TemporaryDirectory() as served,
        ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=served)) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            for kind in ("zip", "tar"):
                for images in image_counts:
                    yield compare(Path(served), f"http://127.0.0.1:{server.server_port}", kind, images)
        finally:
            server.shutdown()
