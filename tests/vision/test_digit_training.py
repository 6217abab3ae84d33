"""The training loop, on a small network with batch normalisation and dropout."""

import contextlib
import copy
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from filelock import FileLock
from torch import nn

from oodrisk.vision import digit_trainer, side_by_side
from oodrisk.vision.digit_study import PRESETS, plan_study, train_all
from oodrisk.vision.digit_tasks import embedded_task
from oodrisk.vision.digit_trainer import DigitTrainer, enlarge
from oodrisk.vision.digit_training import Protocol, train_digits

QUICK = Protocol(epochs=2, rate=3e-3, decay_epochs=1, check_every=5, milestones=(0.5, 0.6, 0.7, 0.8))


def small_network(name):
    return nn.Sequential(
        nn.Conv2d(1, 8, 5, stride=8),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(648, 2),
    )


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(digit_trainer, "build_network", small_network)


@pytest.fixture(scope="module")
def task():
    whole = embedded_task(subset_size=200)
    return replace(whole, train=whole.train[:305], test_q=whole.test_q[np.arange(200) % 150])


def train(task, protocol=QUICK, seed=0, **options):
    return train_digits("resnet18", task, protocol, seed, device="cpu", **options)


@pytest.fixture
def steps(monkeypatch):
    """Every step taken. A step numbered `steps.fail_at` is interrupted instead."""
    log, step = SimpleNamespace(taken=[], networks=[], fail_at=None), DigitTrainer.step

    def logged(trainer, images, labels, rate, *, training):
        if len(log.taken) == log.fail_at:
            raise KeyboardInterrupt
        step(trainer, images, labels, rate, training=training)
        log.taken.append({"images": images, "rate": rate, "training": trainer.network.training})
        log.networks.append(copy.deepcopy(trainer.network).eval())

    monkeypatch.setattr(DigitTrainer, "step", logged)
    return log


def error(network, digits):
    with torch.no_grad():
        return np.mean(network(enlarge(torch.as_tensor(digits.images))).argmax(1).numpy() != digits.parity)


def test_checkpoints_are_where_full_validation_puts_them(task, steps):
    *points, final = train(task)
    expected, best = [], 0
    for step in range(1, 61, 5):
        accuracy = 1 - error(steps.networks[step - 1], task.validation)
        if passed := [m for m in QUICK.milestones if best < m <= accuracy + 1e-9]:
            best = passed[-1]
            expected.append((step, best))
    assert len(expected) >= 2
    assert [(point.step, point.milestone) for point in points] == expected
    assert (final.step, final.milestone) == (60, None)
    for point in (*points, final):
        network = steps.networks[point.step - 1]
        assert (point.risk_p, point.risk_q) == (error(network, task.test_p), error(network, task.test_q))
    assert final.risk_p < 0.3


def test_the_reframed_test_set_is_scored_too_if_the_task_asks(task, steps):
    moved = replace(task.test_p, images=np.roll(task.test_p.images, 3, axis=2))
    protocol = replace(QUICK, milestones=(1.0,))
    (point,) = train(replace(task, test_q=moved, reframe=True), protocol)
    assert point.risk_q == error(steps.networks[-1], moved)
    assert point.risk_q_reframed == error(steps.networks[-1], moved.reframed()) < point.risk_q
    assert train(task, replace(protocol, epochs=1))[0].risk_q_reframed is None


def test_each_epoch_is_a_new_shuffle_and_the_rate_decays(task, steps):
    train(task)
    assert [step["rate"] for step in steps.taken] == pytest.approx([3e-3] * 30 + [3e-4] * 30)
    first, second = torch.cat([step["images"] for step in steps.taken]).split(300)
    assert len(first.unique(dim=0)) == len(second.unique(dim=0)) == 300
    assert not first.equal(second)


@pytest.mark.parametrize(("mode", "later"), [("train", True), ("eval", False)])
def test_the_mode_after_the_first_validation(mode, later, task, steps):
    train(task, replace(QUICK, epochs=1, mode=mode))
    assert [step["training"] for step in steps.taken] == [True] + [later] * 29
    assert steps.networks[0][1].running_mean.equal(steps.networks[-1][1].running_mean) != later


def test_without_epochs_training_ends_at_the_last_milestone_or_gives_up(task, steps):
    assert train(task, replace(QUICK, epochs=0, milestones=(0.6,)))[-1].step == len(steps.taken)
    steps.taken.clear()
    assert train(task, replace(QUICK, epochs=0, milestones=(1.0,), search_steps=13)) == []
    assert len(steps.taken) == 13


def test_the_schedule_of_checks_ignores_a_short_last_stretch(task):
    protocol = replace(QUICK, epochs=0, check_every=100, search_steps=60, milestones=(0.7,))
    assert train(task, protocol) == []


@pytest.mark.parametrize("fail_at", [9, 44])
def test_an_interrupted_run_resumes_bit_for_bit(fail_at, task, steps, tmp_path):
    expected, weights = train(task), steps.networks[-1].state_dict()
    steps.taken, steps.fail_at = [], fail_at
    with pytest.raises(KeyboardInterrupt):
        train(task, folder=tmp_path, save_every=0)
    next(tmp_path.glob("*.pt")).with_suffix(".partial").write_bytes(b"a save that was cut short")
    steps.taken, steps.fail_at = [], None
    assert train(task, folder=tmp_path) == expected
    assert len(steps.taken) == 60 - (fail_at - 3)
    torch.testing.assert_close(steps.networks[-1].state_dict(), weights, rtol=0, atol=0)
    assert {path.suffix for path in tmp_path.iterdir()} <= {".json", ".lock"}


def test_a_finished_run_is_read_back_but_not_for_other_settings(task, steps, tmp_path):
    protocol = replace(QUICK, epochs=0, search_steps=6)
    assert train(task, protocol, folder=tmp_path) == train(task, protocol, folder=tmp_path)
    assert len(steps.taken) == 6
    train(task, protocol, seed=1, folder=tmp_path)
    train(task, replace(protocol, mode="eval"), folder=tmp_path)
    train(replace(task, test_q=task.test_p), protocol, folder=tmp_path)
    assert len(steps.taken) == 24


def test_a_run_kept_without_a_reframed_score_is_still_read_back(task, steps, tmp_path):
    protocol = replace(QUICK, epochs=0, search_steps=1)
    train(task, protocol, folder=tmp_path)
    next(tmp_path.glob("*.json")).write_text('[{"step": 1, "milestone": 0.5, "risk_p": 0.4, "risk_q": 0.5}]')
    (point,) = train(replace(task, reframe=True), protocol, folder=tmp_path)
    assert (point.risk_p, point.risk_q_reframed, len(steps.taken)) == (0.4, None, 1)


def test_the_callers_random_state_is_kept(task):
    before = torch.get_rng_state()
    train(task, replace(QUICK, epochs=0, search_steps=2))
    assert torch.get_rng_state().equal(before)


def test_a_study_is_one_table(task):
    study = plan_study("embedded", networks="resnet18", seeds=2, epochs=1, milestones=(1.0,))
    table = train_all(task, study.jobs(first_seed=5), device="cpu")
    assert table[["network", "seed", "step"]].values.tolist() == [["resnet18", 5, 30], ["resnet18", 6, 30]]
    assert table.milestone.isna().all()


def test_the_paper_preset_is_the_whole_protocol_and_needs_its_data(tmp_path):
    paper = PRESETS["paper"]
    assert (len(paper.jobs()), paper.protocol.epochs, paper.protocol.doubt, paper.subset_size) == (
        56,
        20,
        0,
        None,
    )
    with pytest.raises(FileNotFoundError, match="oodrisk fetch mnist"):
        paper.task(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"networks": "resnet19"}, "Did you mean 'resnet18'"),
        ({"networks": []}, "at least one network"),
        ({"seeds": 0}, "seeds must"),
        ({"epochs": -1}, "epochs must"),
        ({"milestones": (90,)}, "milestones must"),
        ({"mode": "frozen"}, "unknown mode"),
    ],
)
def test_bad_settings_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        plan_study("embedded", **changes)


def take_steps(trainer, task):
    images, labels = (
        torch.as_tensor(a, device=trainer.device) for a in (task.train.images, task.train.parity)
    )
    for number, rows in enumerate(torch.arange(140).split(10)):
        trainer.step(images[rows], labels[rows], 1e-3 if number < 7 else 1e-4)
        trainer.predict(images[:10])


def test_cuda_graphs_match_eager_steps(task, cuda, monkeypatch):
    results = []
    for eager_steps in (3, 100):
        monkeypatch.setattr(digit_trainer, "_EAGER_STEPS", eager_steps)
        torch.manual_seed(0)
        trainer = DigitTrainer("resnet18", cuda)
        trainer.network[4].p = 0.0
        take_steps(trainer, task)
        results.append(trainer.network[5].weight)
    torch.testing.assert_close(*results, rtol=0, atol=2e-4)


@pytest.mark.parametrize("mode", ["train", "eval"])
def test_runs_side_by_side_equal_runs_alone(mode, task, device, monkeypatch):
    jobs = [("resnet18", replace(QUICK, epochs=2 + seed % 3, mode=mode), seed) for seed in range(5)]
    tables = []
    for lanes in (1, 3):
        monkeypatch.setattr(side_by_side, "lane_count", lambda device, lanes=lanes: lanes)
        tables.append(train_all(task, jobs, device=device.type))
    assert tables[0].risk_p.nunique() > 5
    assert tables[0].equals(tables[1])


def test_an_interrupted_cuda_run_resumes(task, cuda, monkeypatch, tmp_path):
    expected, step, taken = train_digits("resnet18", task, QUICK, 0, device="cuda"), DigitTrainer.step, []

    def interrupted_once(*args, **options):
        taken.append(step(*args, **options))
        if len(taken) == 44:
            raise KeyboardInterrupt

    monkeypatch.setattr(DigitTrainer, "step", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        train_digits("resnet18", task, QUICK, 0, device="cuda", folder=tmp_path, save_every=0)
    assert train_digits("resnet18", task, QUICK, 0, device="cuda", folder=tmp_path) == expected
    assert len(taken) == 60 + 3


def test_a_run_that_another_process_holds_stops_no_other_run(task, steps, monkeypatch, tmp_path):
    protocol = replace(QUICK, epochs=0, search_steps=6, milestones=(1.0,))
    train(task, protocol, folder=tmp_path)
    (result,) = tmp_path.glob("*.json")
    held, step = FileLock(result.with_suffix(".lock")), DigitTrainer.step
    held.acquire()
    monkeypatch.setattr(side_by_side, "lane_count", lambda device: 2)
    monkeypatch.setattr(DigitTrainer, "step", lambda *args, **kw: (step(*args, **kw), held.release()))
    train_all(task, [("resnet18", protocol, seed) for seed in (0, 1)], device="cpu", folder=tmp_path)
    assert len(steps.taken) == 12


@pytest.mark.parametrize(("gigabytes", "lanes"), [(1, 1), (7, 1), (15, 3), (79, 8)])
def test_a_card_takes_as_many_runs_as_it_has_memory_for(gigabytes, lanes, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (gigabytes * 2**30, 80 * 2**30))
    assert side_by_side.lane_count(torch.device("cuda")) == lanes
    assert side_by_side.lane_count(torch.device("cpu")) == 1


def test_graph_capture_neither_skips_nor_repeats_a_step(task, monkeypatch):
    """The CUDA path's bookkeeping, with a stand-in graph that records a call and replays it."""
    graphs, streams, default = [], set(), Mock()

    class Graph:
        def replay(self):
            trainer._eager_step(*self.batch)

    @contextlib.contextmanager
    def capture(graph, stream):
        graphs.append(graph)
        streams.add(stream)
        with monkeypatch.context() as patch:
            patch.setattr(trainer, "_eager_step", lambda *batch: setattr(graph, "batch", batch))
            yield

    monkeypatch.setattr(torch.cuda, "Stream", lambda *device: Mock())
    for name in ("current_stream", "default_stream"):
        monkeypatch.setattr(torch.cuda, name, Mock(return_value=default))
    monkeypatch.setattr(torch.cuda, "stream", lambda side: contextlib.nullcontext(streams.add(side)))
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "graph", capture)
    results = []
    for graphed in (False, True):
        torch.manual_seed(0)
        trainer = DigitTrainer("resnet18", torch.device("cpu"))
        trainer._graphed = graphed
        take_steps(trainer, task)
        results.append(trainer.network.state_dict())
    assert len(graphs) == 2  # one for each learning rate
    assert default not in streams and len(streams) == 1  # a capture must not be the first use of its stream
    torch.testing.assert_close(*results, rtol=0, atol=0)
