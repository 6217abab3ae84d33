"""DETR's family and ResNet18 features against loops in plain PyTorch.

It needs both networks' weights, which are downloaded on first use, and no data set: the images are
crops of the portrait that comes with matplotlib, at common sizes of COCO and VOC.
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path

import numpy as np
import timm
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image
from torchvision.ops import box_convert
from transformers import DetrForObjectDetection

from oodrisk.vision import domain_features
from oodrisk.vision.detection import detr
from oodrisk.vision.detection.annotations import AnnotatedImage
from oodrisk.vision.detection.evaluation import evaluate_detectors
from oodrisk.vision.detection.matching import CommonPeople, match_people
from oodrisk.vision.detection.risk_line import fit_risk_line
from oodrisk.vision.detection.study import DETR_SIZES
from oodrisk.vision.devices import choose_device
from oodrisk.vision.domain_spectra import compare_domains
from tests.benchmarks.harness import Row, peak_mb, timed, timed_command

# With 12 images this gives three of a size, as in the book's sample of COCO.
IMAGE_SIZES = [(640, 480), (640, 427), (500, 375), (375, 500)]


def make_images(folder, number):
    rng = np.random.default_rng(0)
    with Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)) as portrait:
        images = []
        for index in range(number):
            width, height = size = IMAGE_SIZES[index % len(IMAGE_SIZES)]
            crop = np.array([0, 0, *portrait.size]) + rng.uniform(0, 30, 4) * [1, 1, -1, -1]
            path = Path(folder, f"{index}.jpg")
            portrait.resize(size, box=tuple(crop)).save(path)
            images.append(AnnotatedImage(path, size, np.array([[0.0, 0.0, width, height]])))
    return images


def our_errors(family, images):
    with tempfile.TemporaryDirectory() as cache:
        people, _ = evaluate_detectors(family, images, Path(cache), feature_model=family[-1].names[-1])
    return people.errors


def box_error(network, features, image):
    is_person = network.class_labels_classifier(features).softmax(-1)[:, 1] > detr.MIN_PERSON_PROBABILITY
    boxes = box_convert(network.bbox_predictor(features[is_person]).sigmoid(), "cxcywh", "xyxy")
    return match_people(image.boxes, boxes.cpu().numpy() * (image.size * 2), image.size).errors[0]


def forward(network, processor, image, **options):
    with Image.open(image.path) as picture:
        inputs = processor(images=picture.convert("RGB"), return_tensors="pt")
    return network.model(**inputs.to(network.device), **options)


@torch.no_grad()
def pass_for_each_model(network, images, sizes):
    """Every model on its own, as the authors' script runs them. The decoder stops at the model's layer."""
    layers, errors = network.model.decoder.layers, []
    for processor in map(detr.detr_processor, sizes):
        for depth in range(1, len(layers) + 1):
            network.model.decoder.layers = layers[:depth]
            errors.append(
                [box_error(network, forward(network, processor, x).last_hidden_state[0], x) for x in images]
            )
    return np.transpose(errors)


@torch.no_grad()
def pass_for_each_size(network, images, sizes):
    """A better peer, which reads all six layers from one pass as we do."""
    errors = []
    for image in images:
        for processor in map(detr.detr_processor, sizes):
            states = forward(network, processor, image, output_hidden_states=True).decoder_hidden_states
            features = [*map(network.model.decoder.layernorm, states[1:-1]), states[-1]]
            errors += [box_error(network, layer[0], image) for layer in features]
    return np.reshape(errors, (len(images), -1))


def run_family(number, sizes):
    with tempfile.TemporaryDirectory() as folder:
        our_errors(detr.detr_family(sizes, torch.device("cpu")), make_images(folder, number))


def memory_row(number, sizes):
    script = f"from tests.benchmarks.bench_detectors import run_family; run_family({number}, {sizes})"
    seconds, peak = timed_command([sys.executable, "-c", script], cwd=Path(__file__).parents[2])
    size = f"{6 * len(sizes)} models, {number} images, cpu"
    return Row("DETR family, with start-up", size, seconds, peak_mb=peak)


def detr_rows(images, sizes, device):
    family = detr.detr_family(sizes, device)
    network = DetrForObjectDetection.from_pretrained(detr.CHECKPOINT).eval().to(device)
    our_errors(family, images[:1])  # both sides have their weights loaded and warm
    pass_for_each_size(network, images[:1], sizes)
    seconds, ours = timed(lambda: our_errors(family, images), budget=0)
    size = f"{6 * len(sizes)} models, {len(images)} images, {device.type}"
    for peer, loop in [
        ("our rewriting of the authors' loop, a pass for each model", pass_for_each_model),
        ("loop that shares a pass between layers", pass_for_each_size),
    ]:
        peer_seconds, theirs = timed(lambda loop=loop: loop(network, images, sizes), budget=0)
        accuracy = f"box errors differ by at most {np.abs(ours - theirs).max():.0e}"
        yield Row("DETR family", size, seconds, peer, peer_seconds, accuracy)


def features_row(paths, device):
    predictor = domain_features.resnet18_features(device)
    predictor.load()
    network = timm.create_model(domain_features.CHECKPOINT, pretrained=True, num_classes=0).eval().to(device)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))

    def extract():
        with tempfile.TemporaryDirectory() as cache:
            return domain_features.extract_features(predictor, {"crops": paths}, Path(cache))["crops"]

    def prepared(path):
        with Image.open(path) as picture:
            return transform(picture.convert("RGB"))

    @torch.inference_mode()
    def in_batches(size):
        with ThreadPoolExecutor(torch.get_num_threads()) as readers:
            batches = map(torch.stack, batched(readers.map(prepared, paths), size, strict=False))
            features = [network(batch.to(device, memory_format=torch.channels_last)) for batch in batches]
        return torch.cat(features).cpu().numpy()

    network.to(memory_format=torch.channels_last)
    seconds, ours = timed(extract)
    runs = [timed(lambda size=size: in_batches(size)) for size in (1, 8, 32)]
    peer_seconds, theirs = min(runs, key=lambda run: run[0])
    accuracy = f"features differ by at most {np.abs(ours - theirs).max():.0e}"
    size, peer = f"{len(paths)} images, {device.type}", "timm in batches, channels last, reading in threads"
    return Row("ResNet18 features", size, seconds, peer, peer_seconds, accuracy)


def analysis_rows(images, width):
    rng = np.random.default_rng(0)
    features = {name: rng.normal(size=(images, width)) / np.sqrt(np.arange(1, width + 1)) for name in "abcd"}
    seconds, _ = timed(lambda: compare_domains(features, "a", rng), budget=0)
    peak = peak_mb(lambda: compare_domains(features, "a", rng, splits=2))
    yield Row("compare_domains", f"4 domains of {images:,} × {width}, 40 splits", seconds, peak_mb=peak)

    ones = np.ones(2 * images)
    people = CommonPeople(np.arange(2 * images) // 2, ones, ones, rng.exponential(size=(2 * images, 18)))
    seconds, _ = timed(lambda: fit_risk_line(people, people, rng), budget=0)
    yield Row("fit_risk_line", f"18 models, 2 × {images:,} images, 2,000 resamples", seconds)


def run(images=12, sizes=DETR_SIZES, width=512):
    yield memory_row(images, sizes)
    yield memory_row(10 * images, sizes)
    device = choose_device()
    with tempfile.TemporaryDirectory() as folder:
        made = make_images(folder, 5 * images)
        yield from detr_rows(made[:images], sizes, device)
        yield features_row([image.path for image in made], device)
    yield from analysis_rows(50 * images, width)
    yield from analysis_rows(500 * images, width)
