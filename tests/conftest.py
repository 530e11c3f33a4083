import os
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests.support.interpreter import patch_once_a_launch

HAS_GPU = torch.cuda.is_available()

os.environ["MPLBACKEND"] = "Agg"
if not HAS_GPU:
    os.environ["TRITON_INTERPRET"] = "1"
    if find_spec("triton"):
        patch_once_a_launch()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=["numba", "triton"])
def device(request, monkeypatch):
    """The device on which tensors reach each back end. Without a GPU, Triton interprets CPU tensors."""
    if request.param == "numba":
        return "cpu"
    if find_spec("triton") is None:
        pytest.skip("Triton is not installed")
    if HAS_GPU:
        return "cuda"
    from lagtri.kernels import triton
    from lagtri.kernels.ops import devices

    monkeypatch.setattr(devices, "backend_for", lambda tensor: triton)
    return "cpu"


@pytest.fixture
def interpreted(request, device):
    return request.node.callspec.params["device"] == "triton" and not HAS_GPU


@pytest.fixture
def shared_data():
    if "LAGTRI_DATA" not in os.environ:
        pytest.skip("LAGTRI_DATA does not name the folder of public data")
    return Path(os.environ["LAGTRI_DATA"])
