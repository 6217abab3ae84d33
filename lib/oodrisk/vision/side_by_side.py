"""Advancing several training runs in turn, so that a GPU works on all of them at once."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

import torch

_MOST_LANES = 8
# DenseNet161 and VGG16, with Adam's moments and a batch of predictions, stay below this.
_BYTES_A_LANE = 4 * 2**30


class _Lane:
    """Where a run computes. On a CPU or MPS there is nothing to keep apart."""

    def is_free(self) -> bool:
        return True

    @contextmanager
    def entered(self) -> Iterator[None]:
        yield


class _CudaLane(_Lane):
    """A stream and a random state of its own.

    Replayed graphs read their seed from memory that belongs to the random state, and use a BLAS
    workspace that belongs to the stream. Runs that shared either would overwrite each other's.
    """

    def __init__(self, device: torch.device) -> None:
        self.stream = torch.cuda.Stream(device)
        self.generator = torch.cuda.default_generators[self.stream.device_index]
        self.random_state = self.generator.clone_state()
        self.turns = [torch.cuda.Event(), torch.cuda.Event()]

    def is_free(self) -> bool:
        """Whether at most one turn is still queued. A longer queue would block the other lanes."""
        return bool(self.turns[0].query())

    @contextmanager
    def entered(self) -> Iterator[None]:
        outer = self.generator.graphsafe_get_state()
        self.generator.graphsafe_set_state(self.random_state)
        try:
            with torch.cuda.stream(self.stream):
                yield
        finally:
            self.generator.graphsafe_set_state(outer)
        self.turns[0].record(self.stream)
        self.turns.reverse()


def lane_count(device: torch.device) -> int:
    """How many runs to train at once: as many as a CUDA card has memory for, and otherwise one."""
    if device.type != "cuda":
        return 1
    free, _ = torch.cuda.mem_get_info(device)
    return max(1, min(_MOST_LANES, free // _BYTES_A_LANE))


def side_by_side[T](runs: Sequence[Generator[None, None, T]], device: torch.device) -> list[T]:
    """Advance each generator to its end, starting them in order, and return what they return.

    A run must seed PyTorch anew after each ``yield``. The caller's random state is kept.
    """
    lanes = [_CudaLane(device) if device.type == "cuda" else _Lane() for _ in range(lane_count(device))]
    waiting = iter(range(len(runs)))
    active = dict(zip(lanes, waiting, strict=False))
    results: dict[int, T] = {}
    with ExitStack() as stack:
        cards = [] if device.type == "cpu" else [device]
        stack.enter_context(torch.random.fork_rng(cards, device_type=device.type))
        for run in runs:
            stack.enter_context(closing(run))
        while active:
            if not (free := [lane for lane in active if lane.is_free()]):
                time.sleep(1e-4)
            for lane in free:
                with lane.entered():
                    try:
                        next(runs[active[lane]])
                    except StopIteration as end:
                        results[active.pop(lane)] = end.value
                        if (following := next(waiting, None)) is not None:
                            active[lane] = following
    return [results[index] for index in range(len(runs))]
