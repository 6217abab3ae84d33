"""Many digit runs as one table, and the presets of the digits chapter."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from oodrisk._common.checks import count, one_of
from oodrisk.vision.digit_networks import NETWORKS
from oodrisk.vision.digit_tasks import DigitTask, embedded_task, mnist_to_ardis
from oodrisk.vision.digit_training import Protocol, train_jobs

_COLUMNS = {
    "network": str,
    "mode": str,
    "seed": int,
    "step": int,
    "milestone": float,
    "risk_p": float,
    "risk_q": float,
    "risk_q_reframed": float,
}


@dataclass(frozen=True)
class Study:
    """Which networks to train, how often, how and on what.

    Attributes
    ----------
    networks : tuple of str
        Keys of `oodrisk.vision.digit_networks.NETWORKS`.
    seeds : int
        The number of runs of each network.
    protocol : Protocol
        How each run trains.
    ardis : bool
        Whether the task is MNIST to ARDIS, rather than the embedded one.
    subset_size : int or None
        The size of the fixed validation and test subsets, or None for the whole sets.
    """

    networks: tuple[str, ...]
    seeds: int
    protocol: Protocol
    ardis: bool
    subset_size: int | None

    def __post_init__(self) -> None:
        count("seeds", self.seeds)
        if not self.networks or len(set(self.networks)) < len(self.networks):
            raise ValueError(f"networks must name at least one network, each once, got {list(self.networks)}")
        for network in self.networks:
            one_of("network", network, NETWORKS)

    def task(self, data_dir: str | Path | None = None) -> DigitTask:
        """Load the data. Missing files raise an error; other data never takes their place.

        Parameters
        ----------
        data_dir : path, optional
            The data folder that ``oodrisk fetch`` fills.
        """
        if self.ardis:
            return mnist_to_ardis(data_dir, subset_size=self.subset_size)
        return embedded_task(subset_size=self.subset_size)

    def jobs(self, first_seed: int = 0) -> list[tuple[str, Protocol, int]]:
        """The arguments of each run. Every network has one seed before any has two.

        Parameters
        ----------
        first_seed : int
            The seeds count up from it.
        """
        seeds = range(first_seed, first_seed + self.seeds)
        return [(network, self.protocol, seed) for seed in seeds for network in self.networks]


PRESETS = {
    "embedded": Study(("alexnet",), 1, Protocol(epochs=0, doubt=0.05), ardis=False, subset_size=250),
    "milestones": Study(tuple(NETWORKS), 2, Protocol(epochs=0, doubt=0.05), ardis=True, subset_size=500),
    "paper": Study(tuple(NETWORKS), 8, Protocol(), ardis=True, subset_size=None),
}


def plan_study(
    preset: str,
    *,
    networks: str | Iterable[str] | None = None,
    seeds: int | None = None,
    subset_size: int | None = None,
    **protocol: Any,
) -> Study:
    """Return a preset, changed by every argument that is not None.

    Parameters
    ----------
    preset : {"embedded", "milestones", "paper"}
        AlexNet on data that need no download; all networks from MNIST to ARDIS, up to the last
        milestone; or the paper's whole protocol.
    networks, seeds, subset_size : optional
        The fields of `Study`.
    **protocol
        Fields of `Protocol`.

    Examples
    --------
    >>> from oodrisk.vision import plan_study
    >>> study = plan_study("paper", networks=["alexnet", "vgg11"], epochs=1)
    >>> len(study.jobs()), study.protocol.epochs
    (16, 1)
    """
    study = PRESETS[one_of("preset", preset, PRESETS)]
    if networks is not None:
        networks = (networks,) if isinstance(networks, str) else tuple(networks)
    changes = _given({"networks": networks, "seeds": seeds, "subset_size": subset_size})
    return replace(study, protocol=replace(study.protocol, **_given(protocol)), **changes)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def train_all(task: DigitTask, jobs: Iterable[tuple[str, Protocol, int]], **options: Any) -> pd.DataFrame:
    """Train each ``(network, protocol, seed)``: in turn, or on a CUDA card up to eight at once.

    Parameters
    ----------
    task : DigitTask
        The data.
    jobs : iterable of tuple
        As from `Study.jobs`.
    **options
        The keyword arguments of `train_digits`.

    Returns
    -------
    pandas.DataFrame
        A row a checkpoint, with the columns ``network``, ``mode``, ``seed``, ``step``,
        ``milestone`` (NaN after the last epoch), ``risk_p``, ``risk_q`` and ``risk_q_reframed``
        (NaN unless the task asks for it).
    """
    jobs = list(jobs)
    rows = [
        {"network": network, "mode": protocol.mode, "seed": seed, **asdict(point)}
        for (network, protocol, seed), points in zip(jobs, train_jobs(task, jobs, **options), strict=True)
        for point in points
    ]
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
