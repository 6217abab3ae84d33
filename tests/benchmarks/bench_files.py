"""Reading files and drawing figures, at two sizes, to show how they grow."""

import gzip
import json
import struct
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
from PIL import Image

from oodrisk import fit_relation
from oodrisk.empirical.feature_files import read_features
from oodrisk.empirical.scores import read_frame, read_scores
from oodrisk.notebook.display import encode_png
from oodrisk.plotting.relation import plot_relation
from oodrisk.plotting.style import panels
from oodrisk.vision.detection.annotations import load_coco, load_voc
from oodrisk.vision.digit_data import load_ardis, load_mnist
from oodrisk.vision.domain_folders import list_domains
from tests.benchmarks.harness import Row, growth_rows, timed

VOC_FILE = """<annotation><size><width>64</width><height>48</height></size><object><name>person</name>
<bndbox><xmin>1</xmin><ymin>11</ymin><xmax>40</xmax><ymax>40</ymax></bndbox></object></annotation>"""


def write_tables(folder, scores):
    rows = [("model", "id", "ood"), *((f"model {k}", *pair) for k, pair in enumerate(scores.tolist()))]
    (folder / "scores.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(folder / "scores.xlsx")


def write_digits(folder, images):
    mnist, ardis, labels = folder / "mnist", folder / "ardis", np.arange(len(images)) % 10
    mnist.mkdir()
    ardis.mkdir()
    pixel_bytes = gzip.compress(struct.pack(">4I", 2051, *images.shape) + images.tobytes(), 1)
    label_bytes = gzip.compress(struct.pack(">2I", 2049, len(images)) + labels.astype(np.uint8).tobytes())
    for prefix, split in (("train", "train"), ("t10k", "test")):
        (mnist / f"{prefix}-images-idx3-ubyte.gz").write_bytes(pixel_bytes)
        (mnist / f"{prefix}-labels-idx1-ubyte.gz").write_bytes(label_bytes)
        np.savetxt(ardis / f"ARDIS_{split}_2828.csv", images.reshape(len(images), -1), "%.1f")
        np.savetxt(ardis / f"ARDIS_{split}_labels.csv", np.eye(10)[labels], "%.1f")


def write_pictures(folder, size):
    """One layout that serves as COCO, as VOC and as a folder of domains."""
    voc, picture = folder / "VOCdevkit" / "VOC2012", folder / "picture.jpg"
    for part in (folder / "val2017", folder / "annotations", voc / "JPEGImages", voc / "Annotations"):
        part.mkdir(parents=True)
    Image.new("RGB", (64, 48)).save(picture)
    for k in range(size):
        (folder / "val2017" / f"{k}.jpg").hardlink_to(picture)
        (voc / "JPEGImages" / f"{k}.jpg").hardlink_to(picture)
        (voc / "Annotations" / f"{k}.xml").write_text(VOC_FILE)
    person = {"category_id": 1, "iscrowd": 0, "bbox": [5, 10, 30, 25]}
    instances = {
        "images": [{"id": k, "file_name": f"{k}.jpg", "width": 64, "height": 48} for k in range(size)],
        "annotations": [person | {"image_id": k} for k in range(size)],
        "categories": [{"id": 1, "name": "person"}],
    }
    (folder / "annotations" / "instances_val2017.json").write_text(json.dumps(instances))


def draw(relation):
    fig, ax = panels()
    plot_relation(ax, relation)
    return encode_png(fig)


def on_files(scratch, size):
    """Functions of `size` models, rows or images."""
    folder, rng = Path(scratch, str(size)), np.random.default_rng(0)
    scores = rng.uniform(0.5, 0.9, (size, 1)) * [1, 0.8] + rng.normal(0, 0.005, (size, 2))
    features = rng.standard_normal((size, 512), dtype=np.float32)
    write_pictures(folder, size)
    write_tables(folder, scores)
    write_digits(folder, rng.integers(256, size=(size, 28, 28), dtype=np.uint8))
    np.savez(folder / "features.npz", x_id=features, y_id=scores[:, 0], x_ood=features)
    pd.DataFrame(features[:, :50]).add_prefix("feature ").to_csv(folder / "features.csv", index=False)
    return {
        "read_frame, CSV of 50 columns": partial(read_frame, folder / "features.csv"),
        "read_scores, CSV": partial(read_scores, folder / "scores.csv", id_column="id", ood_column="ood"),
        "read_scores, Excel": partial(read_scores, folder / "scores.xlsx", id_column="id", ood_column="ood"),
        "read_features, 512 columns": partial(read_features, folder / "features.npz"),
        "load_mnist": partial(load_mnist, "train", folder),
        "load_ardis": partial(load_ardis, "train", folder),
        "load_coco": partial(load_coco, folder),
        "load_voc": partial(load_voc, folder),
        "list_domains, two domains": partial(list_domains, folder, ["val2017", "VOCdevkit"]),
        "plot_relation, saved as a PNG": partial(draw, fit_relation(*scores.T)),
    }


def against_pandas(path):
    seconds, ours = timed(partial(read_frame, path))
    peer_seconds, theirs = timed(partial(pd.read_csv, path, engine="pyarrow"))
    accuracy = f"values differ by at most {np.abs(ours.to_numpy() - theirs.to_numpy()).max():.0e}"
    size = f"CSV of {len(ours):,} rows and {ours.shape[1]} columns"
    return Row("read_frame", size, seconds, "pandas with pyarrow, on all cores", peer_seconds, accuracy)


def run(usual=2_000):
    with tempfile.TemporaryDirectory() as scratch:
        yield from growth_rows(partial(on_files, scratch), usual, 10 * usual)
        yield against_pandas(Path(scratch, str(10 * usual), "features.csv"))
