import pytest
import torch

from oodrisk import stored


@pytest.fixture(autouse=True)
def _outside_the_checkout(tmp_path, monkeypatch):
    """`save_result` writes under the working directory, where it would replace the book's results."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def own_results(tmp_path, monkeypatch):
    """Stored results are read from where this test saves them."""
    monkeypatch.setattr(stored, "notebooks_folder", lambda: tmp_path / "notebooks")


@pytest.fixture
def cuda():
    """A card that computes convolutions as a CPU does: in full single precision, and repeatably."""
    if not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield torch.device("cuda")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else torch.device("cpu")
