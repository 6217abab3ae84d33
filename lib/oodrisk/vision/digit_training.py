"""Training a digit network, and scoring it on both test sets as it passes milestones."""

import hashlib
import json
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import Tensor
from tqdm import tqdm

from oodrisk._common.checks import count, in_range, one_of, positive
from oodrisk._common.outputs import replacing
from oodrisk.vision.devices import choose_device
from oodrisk.vision.digit_networks import NETWORKS
from oodrisk.vision.digit_tasks import DigitTask
from oodrisk.vision.digit_tensors import TaskTensors
from oodrisk.vision.digit_trainer import DigitTrainer
from oodrisk.vision.milestones import highest_reached
from oodrisk.vision.side_by_side import side_by_side


@dataclass(frozen=True)
class Protocol:
    """How to train. The defaults are those of Appendix A.2 of LeJeune, Liu and Heckel.

    Attributes
    ----------
    epochs : int
        Passes over the training set before a final score. With 0, training ends at the last
        milestone, or after `search_steps`.
    milestones : tuple of float
        Validation accuracies at which the network is scored.
    check_every, search_steps : int
        Validation follows steps 1, 1 + `check_every`, ... up to `search_steps`, as in the
        authors' code.
    batch_size : int
        Images a step.
    rate, decay_epochs
        Adam's learning rate, which falls tenfold every `decay_epochs` epochs.
    mode : {"train", "eval"}
        With ``"eval"`` the network stays in evaluation mode after its first validation, as in
        the authors' code: batch statistics are frozen and dropout is off.
    doubt : float
        Lets validation stop early; see `oodrisk.vision.milestones.highest_reached`.
    """

    epochs: int = 20
    milestones: tuple[float, ...] = (0.5, 0.6, 0.7, 0.8, 0.9)
    check_every: int = 10
    search_steps: int = 300
    batch_size: int = 10
    rate: float = 1e-4
    decay_epochs: int = 10
    mode: str = "train"
    doubt: float = 0.0

    def __post_init__(self) -> None:
        count("epochs", self.epochs, minimum=0)
        for name in ("check_every", "search_steps", "batch_size", "decay_epochs"):
            count(name, getattr(self, name))
        in_range("milestones", self.milestones, 0, 1, open_low=True)
        positive("rate", self.rate)
        one_of("mode", self.mode, ("train", "eval"))
        in_range("doubt", self.doubt, 0, 0.5, open_high=True)


@dataclass(frozen=True)
class Checkpoint:
    """The test errors of a network after `step` steps.

    Parameters
    ----------
    step : int
        Training steps taken.
    milestone : float or None
        The highest one just reached, and None at the end of the last epoch.
    risk_p, risk_q : float
        The error rates on the two test sets.
    risk_q_reframed : float or None
        The error rate on Q's test set in MNIST's framing, or None if that was not scored.
    """

    step: int
    milestone: float | None
    risk_p: float
    risk_q: float
    risk_q_reframed: float | None = None


def train_digits(
    network: str,
    task: DigitTask,
    protocol: Protocol,
    seed: int,
    *,
    device: str = "auto",
    folder: str | Path | None = None,
    save_every: float = 60.0,
    progress: bool = False,
) -> list[Checkpoint]:
    """Train one network from random weights to tell even digits from odd.

    Parameters
    ----------
    network : str
        A key of `oodrisk.vision.digit_networks.NETWORKS`.
    task : DigitTask
        The data.
    protocol : Protocol
        The optimiser's settings and the milestones.
    seed : int
        Decides the initial weights, the order of the training images and the dropout masks.
    device : str
        See `oodrisk.vision.devices.choose_device`.
    folder : path, optional
        Where to keep the run. Called again with the same network, data, protocol, seed and kind
        of device, an interrupted run resumes and a finished one is read back.
    save_every : float
        Seconds between saves of an unfinished run.
    progress : bool
        Whether to draw a progress bar.

    Returns
    -------
    list of Checkpoint
        One for each validation that reaches a new milestone, however many it passes at once,
        and one after the last epoch. A milestone that is not reached in time gives none.
    """
    jobs = [(network, protocol, seed)]
    return train_jobs(task, jobs, device=device, folder=folder, save_every=save_every, progress=progress)[0]


def train_jobs(
    task: DigitTask,
    jobs: Sequence[tuple[str, Protocol, int]],
    *,
    device: str = "auto",
    folder: str | Path | None = None,
    save_every: float = 60.0,
    progress: bool = False,
) -> list[list[Checkpoint]]:
    """`train_digits` for each ``(network, protocol, seed)``. A CUDA card trains several at once."""
    for network, protocol, seed in jobs:
        one_of("network", network, NETWORKS)
        count("seed", seed, minimum=0)
        if len(task.train) < protocol.batch_size:
            raise ValueError(
                f"batch_size is {protocol.batch_size}, but there are {len(task.train)} training images"
            )
    data = TaskTensors(task, choose_device(device))
    total = sum(_most_steps(protocol, task) for _, protocol, _ in jobs)
    with tqdm(total=total, unit="step", disable=not progress) as bar:
        runs = [_Run(data, *job, bar) for job in jobs]
        if folder is None:
            return side_by_side([run.train() for run in runs], data.device)
        folder = Path(folder).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        return side_by_side([run.train_in(folder, save_every) for run in runs], data.device)


def _most_steps(protocol: Protocol, task: DigitTask) -> int:
    return protocol.epochs * (len(task.train) // protocol.batch_size) or protocol.search_steps


class _Run:
    """One run. All its randomness follows from the seed and the step, so it can pause and resume."""

    def __init__(self, data: TaskTensors, network: str, protocol: Protocol, seed: int, bar: tqdm) -> None:
        self.data, self.network, self.protocol, self.seed, self.bar = data, network, protocol, seed, bar
        self.step = 0
        self.checkpoints: list[Checkpoint] = []
        self.last_step = _most_steps(protocol, data.task)
        self.steps_per_epoch = len(data.task.train) // protocol.batch_size

    def train_in(self, folder: Path, save_every: float) -> Generator[None, None, list[Checkpoint]]:
        """Like `train`, but kept in `folder`, which other processes may share."""
        identity = json.dumps([self.data.fingerprint, asdict(self.protocol), self.data.device.type])
        stem = folder / f"{self.network}-{self.seed}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        result, snapshot = stem.with_suffix(".json"), stem.with_suffix(".pt")
        lock = FileLock(stem.with_suffix(".lock"))
        try:
            # Blocking would stop our other runs, which the lock's holder may be waiting for.
            while not lock.is_locked:
                with suppress(Timeout):
                    lock.acquire(timeout=0.002, poll_interval=0.002)
                yield
            if result.exists():
                self.bar.total -= self.last_step
            else:
                points = yield from self.train(snapshot, save_every)
                with replacing(result) as draft:
                    draft.write_text(json.dumps([asdict(point) for point in points]))
            for leftover in (snapshot, snapshot.with_suffix(".partial")):
                leftover.unlink(missing_ok=True)
        finally:
            lock.release()
        return [Checkpoint(**point) for point in json.loads(result.read_text())]

    def train(
        self, snapshot: Path | None = None, save_every: float = 0.0
    ) -> Generator[None, None, list[Checkpoint]]:
        """Train to the end, from the `snapshot` if it exists, with a pause after each stretch of steps."""
        protocol = self.protocol
        self.bar.set_description(f"{NETWORKS[self.network]}, seed {self.seed}")
        torch.manual_seed(self.seed)
        trainer = DigitTrainer(self.network, self.data.device)
        if snapshot and snapshot.exists():
            self._load(trainer, snapshot)
            self.bar.total -= self.step
        batches, saved = self._batches(), time.monotonic()
        while self.step < self.last_step and (protocol.epochs or self._pending()):
            self._stretch(trainer, batches)
            if snapshot and time.monotonic() - saved >= save_every:
                self._save(trainer, snapshot)
                saved = time.monotonic()
            yield
        self.bar.total -= self.last_step - self.step
        if protocol.epochs:
            self._score(trainer, None)
        return self.checkpoints

    def _stretch(self, trainer: DigitTrainer, batches: Iterator[tuple[Tensor, Tensor]]) -> None:
        """Train up to the next validation, and score the network if it has reached a milestone."""
        protocol = self.protocol
        length = min(protocol.check_every, self.last_step - self.step) if self.step else 1
        torch.manual_seed(int(np.random.SeedSequence([self.seed, self.step]).generate_state(1)[0]))
        for _ in range(length):
            rate = protocol.rate * 0.1 ** (self.step // self.steps_per_epoch // protocol.decay_epochs)
            trainer.step(*next(batches), rate, training=protocol.mode == "train" or self.step == 0)
            self.step += 1
        self.bar.update(length)
        if (self.step - 1) % protocol.check_every == 0 and (pending := self._pending()):
            correct, size = partial(self.data.count_correct, trainer), len(self.data.task.validation)
            if milestone := highest_reached(correct, size, pending, doubt=protocol.doubt):
                self._score(trainer, milestone)

    def _score(self, trainer: DigitTrainer, milestone: float | None) -> None:
        self.checkpoints.append(Checkpoint(self.step, milestone, *self.data.test_errors(trainer)))

    def _save(self, trainer: DigitTrainer, path: Path) -> None:
        points = [asdict(point) for point in self.checkpoints]
        # Under a fixed name, the 0.6 GB that a killed save leaves behind is overwritten or removed later.
        draft = path.with_suffix(".partial")
        torch.save({"step": self.step, "checkpoints": points, **trainer.state()}, draft)
        draft.replace(path)

    def _load(self, trainer: DigitTrainer, path: Path) -> None:
        state = torch.load(path, map_location="cpu", weights_only=True)
        self.step, self.checkpoints = state["step"], [Checkpoint(**point) for point in state["checkpoints"]]
        trainer.restore(state)

    def _batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        images, labels = self.data.train
        epoch, done = divmod(self.step, self.steps_per_epoch)
        while True:
            order = np.random.default_rng([self.seed, epoch]).permutation(len(labels))
            batches = torch.as_tensor(order, device=self.data.device).split(self.protocol.batch_size)
            for rows in batches[done : self.steps_per_epoch]:
                yield images[rows], labels[rows]
            epoch, done = epoch + 1, 0

    def _pending(self) -> list[float]:
        if self.step > self.protocol.search_steps:
            return []
        best = max((point.milestone or 0.0 for point in self.checkpoints), default=0.0)
        return [float(milestone) for milestone in self.protocol.milestones if milestone > best]
