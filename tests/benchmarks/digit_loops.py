"""The peers of the digit training: PyTorch loops with the same initial weights and batches as ours."""

import numpy as np
import torch
from torch.nn import functional
from torchvision import transforms

from oodrisk.vision.digit_data import embedded_mnist, sklearn_digits
from oodrisk.vision.digit_networks import NETWORKS, build_network
from oodrisk.vision.digit_tasks import DigitTask
from oodrisk.vision.digit_trainer import enlarge
from oodrisk.vision.digit_training import Checkpoint, train_digits
from tests.benchmarks.harness import Row, timed

PREPARE = transforms.Compose([transforms.ToPILImage(), transforms.Resize(75), transforms.ToTensor()])


def prepare(images):
    # ToPILImage takes bytes. It would multiply floats by 255, and overflow.
    return torch.stack([PREPARE(image) for image in images])


class PlainLoop:
    """The usual tutorial form: PIL transforms an image, and Adam has its defaults."""

    title = "plain PyTorch loop"
    layout, fused = torch.contiguous_format, None

    def __init__(self, name, device, rate=1e-4):
        self.device, self.network = device, build_network(name).to(device, memory_format=self.layout)
        self.optimiser = torch.optim.Adam(self.network.parameters(), rate, fused=self.fused)

    def inputs(self, images):
        return prepare(images).to(self.device)

    def step(self, digits):
        if not self.network.training:
            self.network.train()
        self.optimiser.zero_grad()
        labels = torch.as_tensor(digits.parity).to(self.device, non_blocking=True)
        functional.cross_entropy(self.network(self.inputs(digits.images)), labels).backward()
        self.optimiser.step()

    @torch.no_grad()
    def error(self, digits):
        self.network.eval()
        size = 25 if self.device.type == "cpu" else 500
        batches = np.split(digits.images, range(size, len(digits), size))
        predictions = torch.cat([self.network(self.inputs(batch)).argmax(1) for batch in batches])
        return np.mean(predictions.cpu().numpy() != digits.parity)


class TunedLoop(PlainLoop):
    """PyTorch's own advice: whole batches enlarged on the device, channels last, and fused Adam."""

    title = "tuned loop"
    layout, fused = torch.channels_last, True

    def inputs(self, images):
        return enlarge(torch.as_tensor(images).to(self.device, non_blocking=True))


def train_with(loop, name, task, protocol, device, schedule):
    """Train with full validation.

    Rounding soon parts two runs, and one may by luck need several times the steps of the other.
    So this one stops and scores at the steps of our checkpoints, in `schedule`.
    """
    torch.manual_seed(0)
    peer = loop(name, device, protocol.rate)
    order = np.random.default_rng([0, 0]).permutation(len(task.train)).reshape(-1, protocol.batch_size)
    points, milestones = [], {point.step: point.milestone for point in schedule}
    for step, rows in enumerate(order[: protocol.search_steps], start=1):
        peer.step(task.train[rows])
        if (step - 1) % protocol.check_every == 0:
            peer.error(task.validation)
        if step in milestones:
            points.append(Checkpoint(step, milestones[step], *map(peer.error, (task.test_p, task.test_q))))
            if milestones[step] == protocol.milestones[-1]:
                break
    return points


def make_task(validation, test):
    """Embedded digits. A validation set of more than 2,000 repeats its images."""
    rng = np.random.default_rng(0)
    mnist = embedded_mnist().sample(None, rng)
    held_out = mnist[2500 + rng.permutation(validation) % 2000]
    return DigitTask(
        "MNIST", "digits", mnist[:2500], held_out, mnist[-test:], sklearn_digits().sample(test, rng)
    )


def agreement(ours, theirs):
    if not ours:
        return "the same steps"
    return f"the same {ours[-1].step} steps; test errors {ours[-1].risk_p:.2f} and {theirs[-1].risk_p:.2f}"


def compare(work, name, task, protocol, device):
    """A row for each peer. Quick work is repeated, so that no side pays for warming the device up."""
    seconds, ours = timed(lambda: train_digits(name, task, protocol, 0, device=device.type), budget=3)
    size = f"{NETWORKS[name]}; {len(task.validation):,} validation, 2 × {len(task.test_p)} test"
    for loop in (PlainLoop, TunedLoop):
        peer_seconds, theirs = timed(
            lambda loop=loop: train_with(loop, name, task, protocol, device, ours), budget=3
        )
        yield Row(work, size, seconds, loop.title, peer_seconds, agreement(ours, theirs))
