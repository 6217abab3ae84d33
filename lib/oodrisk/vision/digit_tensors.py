"""A digit task on a device, prepared once for all the runs that use it."""

from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oodrisk.vision.digit_data import Digits
from oodrisk.vision.digit_tasks import DigitTask
from oodrisk.vision.digit_trainer import DigitTrainer


class TaskTensors:
    """The images stay bytes, and go to the device at first use: reading back a run needs none."""

    def __init__(self, task: DigitTask, device: torch.device) -> None:
        self.task, self.device, self.fingerprint = task, device, task.fingerprint

    @cached_property
    def train(self) -> tuple[Tensor, Tensor]:
        """The training images and their parities."""
        return self._on_device(self.task.train)

    def count_correct(self, trainer: DigitTrainer, start: int, stop: int) -> int:
        """How many of the validation images from `start` to `stop` the network gets right."""
        images, labels = self._validation
        return int((trainer.predict(images[start:stop]) == labels[start:stop]).sum())

    def test_errors(self, trainer: DigitTrainer) -> list[float]:
        """The error rates on P, on Q and, if the task asks for it, on Q reframed."""
        return [
            float(np.mean(trainer.predict(distinct).cpu().numpy()[positions] != parity))
            for distinct, positions, parity in self._tests
        ]

    @cached_property
    def _validation(self) -> tuple[Tensor, Tensor]:
        return self._on_device(self.task.validation)

    @cached_property
    def _tests(self) -> list[tuple[Tensor, NDArray[np.intp], NDArray[np.int64]]]:
        task, tests = self.task, []
        for digits in (task.test_p, task.test_q, *([task.test_q.reframed()] if task.reframe else [])):
            # A tenth of ARDIS's test images are repeats, which need no second pass.
            distinct, positions = np.unique(digits.images, axis=0, return_inverse=True)
            tests.append((torch.as_tensor(distinct, device=self.device), positions.ravel(), digits.parity))
        return tests

    def _on_device(self, digits: Digits) -> tuple[Tensor, Tensor]:
        images = torch.as_tensor(digits.images, device=self.device)
        return images, torch.as_tensor(digits.parity, device=self.device)
