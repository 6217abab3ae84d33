import copy

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

from oodrisk.vision import digit_trainer
from oodrisk.vision.digit_networks import NETWORKS, build_network, fold_repeats, parameter_groups
from oodrisk.vision.digit_trainer import DigitTrainer, enlarge
from tests.benchmarks.digit_loops import prepare

IMAGES = torch.as_tensor(np.random.default_rng(0).integers(256, size=(4, 28, 28), dtype=np.uint8))
LABELS = torch.tensor([0, 1, 1, 0])


@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_takes_one_channel_and_folds_to_the_right_shape(name):
    with torch.device("meta"):
        network, inputs = build_network(name), torch.empty(2, 1, 75, 75)
        first = next(layer for layer in network.modules() if isinstance(layer, nn.Conv2d))
        assert first.weight.shape[1:] == (1, 5, 5)
        fold_repeats(name, network)
        assert network.eval()(inputs).shape == (2, 2)
    assert sum(weight.numel() for weight in network.parameters()) < 51e6


def test_enlarging_matches_pil():
    expected = [
        Image.fromarray(image.numpy().astype(np.float32)).resize((75, 75), Image.BILINEAR) for image in IMAGES
    ]
    np.testing.assert_allclose(enlarge(IMAGES)[:, 0], np.array(expected) / 255, atol=1e-5)


def test_the_benchmarks_plain_loop_sees_our_images():
    # PIL rounds to bytes after each of its two passes.
    torch.testing.assert_close(prepare(IMAGES.numpy()), enlarge(IMAGES), rtol=0, atol=1.01 / 255)


class Head(nn.Module):
    """The end of AlexNet or VGG, in miniature."""

    def __init__(self, side):
        super().__init__()
        self.avgpool = nn.AdaptiveAvgPool2d(side)
        self.classifier = nn.Sequential(nn.Linear(3 * side**2, 8), nn.ReLU(), nn.Dropout(), nn.Linear(8, 2))

    def forward(self, maps):
        return self.classifier(self.avgpool(maps).flatten(1))


@pytest.mark.parametrize(("name", "before", "after"), [("alexnet", 1, 6), ("vgg11", 2, 7), ("vgg16", 2, 7)])
def test_folding_changes_neither_the_function_nor_its_training(name, before, after):
    with torch.device("meta"):
        real = build_network(name)
        maps = real.features(torch.empty(1, 1, 75, 75))
        assert (maps.shape[-1], real.avgpool(maps).shape[-1]) == (before, after)
    torch.manual_seed(0)
    plain, maps = Head(after).double(), torch.randn(4, 3, before, before, dtype=torch.float64)
    folded = copy.deepcopy(plain)
    fold_repeats(name, folded)
    groups = [group | {"lr": 1e-3 * group["copies"]} for group in parameter_groups(folded)]
    results = []
    for network, parameters in ((plain, plain.parameters()), (folded, groups)):
        torch.manual_seed(1)
        optimiser, inputs = torch.optim.Adam(parameters, 1e-3), maps.clone().requires_grad_()
        for _ in range(20):
            optimiser.zero_grad()
            functional.cross_entropy(network(inputs), LABELS).backward()
            optimiser.step()
        results.append((network.eval()(maps), inputs.grad))
    torch.testing.assert_close(*results, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("name", "training"), [("alexnet", False), ("resnet18", True)])
def test_the_learner_follows_a_plain_loop(name, training):
    # Adam turns the rounding error of a tiny gradient into a whole step, so compare in double precision.
    torch.set_default_dtype(torch.float64)
    try:
        torch.manual_seed(0)
        trainer = DigitTrainer(name, torch.device("cpu"))
        torch.manual_seed(0)
        plain = build_network(name).train(training)
        optimiser = torch.optim.Adam(plain.parameters(), 1e-4)
        for _ in range(2):
            trainer.step(IMAGES[:2], LABELS[:2], 1e-4, training=training)
            trainer.predict(IMAGES[:1])
            optimiser.zero_grad()
            functional.cross_entropy(plain(enlarge(IMAGES[:2])), LABELS[:2]).backward()
            optimiser.step()
        with torch.no_grad():
            torch.testing.assert_close(trainer.network(enlarge(IMAGES)), plain.eval()(enlarge(IMAGES)))
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("name", NETWORKS)
def test_each_networks_cuda_graph_follows_its_eager_steps(name, cuda, monkeypatch):
    scores = []
    for eager_steps in (3, 100):
        monkeypatch.setattr(digit_trainer, "_EAGER_STEPS", eager_steps)
        torch.manual_seed(0)
        trainer, images = DigitTrainer(name, cuda), IMAGES.to(cuda)
        for step in range(8):
            trainer.step(images.roll(step, 0), LABELS.to(cuda), 1e-4)
        scores.append(trainer.network.eval()(enlarge(images)))
    torch.testing.assert_close(*scores)
