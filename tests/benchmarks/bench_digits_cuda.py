"""Digit training on a CUDA card, against a plain and a tuned PyTorch loop. Without a card it does nothing."""

import torch

from oodrisk.vision.devices import describe_device
from oodrisk.vision.digit_networks import NETWORKS
from oodrisk.vision.digit_study import train_all
from oodrisk.vision.digit_trainer import DigitTrainer
from oodrisk.vision.digit_training import Protocol
from tests.benchmarks.digit_loops import TunedLoop, compare, make_task
from tests.benchmarks.harness import Row, timed

CUDA = torch.device("cuda")


def hardware():
    return f"an {describe_device(CUDA)} with PyTorch {torch.__version__}"


def seconds_a_step(step, steps=10):
    def work():
        for _ in range(steps):
            step()
        torch.cuda.synchronize()

    work()
    return timed(work, budget=0.3)[0] / steps


def step_row(name, digits):
    ours, tuned = DigitTrainer(name, CUDA), TunedLoop(name, CUDA)
    images, labels = (torch.as_tensor(array, device=CUDA) for array in (digits.images, digits.parity))
    seconds = seconds_a_step(lambda: ours.step(images, labels, 1e-4))
    peer_seconds = seconds_a_step(lambda: tuned.step(digits))
    return Row("A training step", NETWORKS[name], seconds, tuned.title, peer_seconds)


def side_by_side_row(name, task, runs, epochs):
    protocol = Protocol(epochs=epochs, milestones=(1.0,), search_steps=1)
    jobs = [(name, protocol, seed) for seed in range(runs)]
    seconds, ours = timed(lambda: train_all(task, jobs, device="cuda"), budget=0)
    peer_seconds, theirs = timed(lambda: [train_all(task, [job], device="cuda") for job in jobs], budget=0)
    errors = ours.risk_p.mean(), sum(table.risk_p.item() for table in theirs) / runs
    size = f"{NETWORKS[name]}, {ours.step.max():,} steps each"
    accuracy = "mean test errors {:.3f} and {:.3f}".format(*errors)
    return Row(f"{runs} runs side by side", size, seconds, "ours, in turn", peer_seconds, accuracy)


def run(validation=10_000, test=500):
    if not torch.cuda.is_available():
        return
    task = make_task(validation, test)
    for name in NETWORKS:
        yield step_row(name, task.train[:10])
    protocol = Protocol(epochs=0, search_steps=250, doubt=0.001)
    yield from compare("Digits to the milestones", "resnet18", task, protocol, CUDA)
    yield side_by_side_row("resnet18", task, runs=8, epochs=4)
