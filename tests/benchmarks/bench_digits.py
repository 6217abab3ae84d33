"""Digit training on the CPU, against a plain and a tuned PyTorch loop."""

import sys
from dataclasses import replace

import torch

from oodrisk.vision.digit_networks import NETWORKS
from oodrisk.vision.digit_training import Protocol
from tests.benchmarks.digit_loops import compare, make_task
from tests.benchmarks.harness import Row, timed_command

CPU = torch.device("cpu")


def peak_memory(name, copies):
    """Three steps and one scoring on the CPU, with the training set repeated `copies` times."""
    script = f"""
from dataclasses import replace
import numpy as np
from oodrisk.vision.digit_tasks import embedded_task
from oodrisk.vision.digit_training import Protocol, train_digits
task = embedded_task(subset_size=25)
task = replace(task, train=task.train[np.arange({50_000 * copies}) % 3000])
train_digits({name!r}, task, Protocol(epochs=0, search_steps=3, milestones=(0.01, 1.0)), 0, device="cpu")
"""
    seconds, peak = timed_command([sys.executable, "-c", script])
    size = f"{NETWORKS[name]}, {50_000 * copies:,} training images"
    return Row("Digits: start, three steps and a scoring", size, seconds, peak_mb=peak)


def run(validation=4000, test=250, search_steps=250):
    yield peak_memory("vgg16", 1)
    yield peak_memory("vgg16", 10)

    protocol = Protocol(epochs=0, search_steps=search_steps, doubt=0.001)
    for size in (validation, validation // 10):
        yield from compare("Digits to the milestones", "resnet18", make_task(size, test), protocol, CPU)

    steps_only = replace(protocol, search_steps=min(20, search_steps), milestones=(1.0,))
    work = f"Digits: {steps_only.search_steps} training steps"
    yield from compare(work, "alexnet", make_task(10, 10), steps_only, CPU)
