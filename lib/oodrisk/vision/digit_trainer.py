"""A digit network with its optimiser: one training step, and predictions."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from oodrisk.vision.devices import image_layout
from oodrisk.vision.digit_networks import IMAGE_SIZE, build_network, fold_repeats, parameter_groups

# Adam's state and the GPU libraries' workspaces must exist before a CUDA graph is captured.
_EAGER_STEPS = 3
# A CPU is fastest on batches that stay in its cache, and a GPU on large ones.
_PREDICTION_BATCH = {"cpu": 25, "mps": 250, "cuda": 500}


def enlarge(images: Tensor) -> Tensor:
    """Turn ``(n, 28, 28)`` bytes into ``(n, 1, 75, 75)`` inputs in [0, 1], bilinearly."""
    return functional.interpolate(images[:, None] / 255, size=IMAGE_SIZE, mode="bilinear")


class DigitTrainer:
    """One of the paper's networks under fused Adam, on one device.

    On CUDA a step on ten images is mostly kernel launches, so it is captured once as a CUDA
    graph and replayed. Batches must then keep one size.

    Parameters
    ----------
    name : str
        A key of `oodrisk.vision.digit_networks.NETWORKS`.
    device : torch.device
        Where the network lives, and where its inputs must be.
    """

    def __init__(self, name: str, device: torch.device) -> None:
        self.device = device
        self.network = build_network(name)
        fold_repeats(name, self.network)
        self.network.to(device, memory_format=image_layout(device))  # type: ignore[call-overload]
        self._graphed = device.type == "cuda"
        self.optimiser = torch.optim.Adam(
            parameter_groups(self.network), fused=True, capturable=self._graphed
        )
        self._settings: tuple[float, bool] | None = None
        self._eager_steps = 0
        self._captured: tuple[torch.cuda.CUDAGraph, Tensor, Tensor] | None = None

    def step(self, images: Tensor, labels: Tensor, rate: float, *, training: bool = True) -> None:
        """Take one Adam step on the cross-entropy of a batch.

        With ``training=False`` the step is taken in evaluation mode: batch normalisation
        uses its stored statistics and dropout is off.
        """
        if self.network.training != training:
            self.network.train(training)
        if self._settings != (rate, training):
            # A graph has the rate and the mode built in.
            self._settings, self._eager_steps, self._captured = (rate, training), 0, None
            for group in self.optimiser.param_groups:
                group["lr"] = rate * group["copies"]
        if self._graphed:
            with torch.cuda.device(self.device):
                self._cuda_step(images, labels)
        else:
            self._eager_step(images, labels)

    def _eager_step(self, images: Tensor, labels: Tensor) -> None:
        self.optimiser.zero_grad()
        torch.autograd.backward(functional.cross_entropy(self.network(enlarge(images)), labels))
        self.optimiser.step()

    @cached_property
    def _side_stream(self) -> torch.cuda.Stream:
        """One for the warm-up and the capture, because BLAS sets itself up anew on each stream.

        It is the caller's own, unless that is the default stream, which cannot be captured.
        """
        current = torch.cuda.current_stream()
        return torch.cuda.Stream(self.device) if current == torch.cuda.default_stream() else current

    def _cuda_step(self, images: Tensor, labels: Tensor) -> None:
        side = self._side_stream
        if self._eager_steps < _EAGER_STEPS:
            # The warm-up is made of real training steps.
            self._eager_steps += 1
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                self._eager_step(images, labels)
            torch.cuda.current_stream().wait_stream(side)
            return
        if self._captured is None:
            graph, static_images, static_labels = torch.cuda.CUDAGraph(), images.clone(), labels.clone()
            self.optimiser.zero_grad()
            # Capturing records the step without taking it.
            with torch.cuda.graph(graph, stream=side):
                self._eager_step(static_images, static_labels)
            self._captured = graph, static_images, static_labels
        graph, static_images, static_labels = self._captured
        static_images.copy_(images)
        static_labels.copy_(labels)
        graph.replay()

    def predict(self, images: Tensor) -> Tensor:
        """Return 0 (even) or 1 (odd) for each of ``(n, 28, 28)`` images, in evaluation mode."""
        self.network.eval()
        with torch.no_grad():
            batches = images.split(_PREDICTION_BATCH[self.device.type])
            return torch.cat([self.network(enlarge(batch)).argmax(1) for batch in batches])

    def state(self) -> dict[str, Any]:
        """Return the weights and Adam's moments."""
        return {"network": self.network.state_dict(), "optimiser": self.optimiser.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from an earlier `state`."""
        self.network.load_state_dict(state["network"])
        self.optimiser.load_state_dict(state["optimiser"])
        self._settings = None
