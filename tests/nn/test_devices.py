"""Devices other than the CPU, without one: a mock device, and what the compiler is told for CUDA graphs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch._dynamo.backends.common import aot_autograd

import lagtri

MESH = lagtri.meshing.grid([0, 1], [0, 1])


@pytest.mark.parametrize("check", ["like_mps", "like_cuda"])
def test_on_a_mock_device(shared_data, check):
    command = [sys.executable, Path(__file__).with_name("on_mock_device.py"), check]
    paths = {"PYTHONPATH": str(shared_data / "tools")}
    result = subprocess.run(command, env=os.environ | paths, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]


def compiled_graph(function, *args):
    """The forward graph, and the places of the inputs that a CUDA graph would not copy."""
    seen = []

    def record(graph, _):
        seen.append((graph.graph, torch._guards.TracingContext.get().fw_metadata.static_input_indices))
        return graph

    torch.compiler.reset()
    torch.compile(function, fullgraph=True, backend=aot_autograd(fw_compiler=record))(*args)
    return seen[0]


@pytest.mark.filterwarnings("ignore:Your compiler for AOTAutograd")
@pytest.mark.parametrize("outside", ["nearest", "raise"])
@pytest.mark.parametrize("trains", [False, True])
def test_only_operators_that_wait_are_kept_out_of_cuda_graphs(outside, trains):
    hats = lagtri.HatLinear(2, 1, 2, outside), lagtri.HatEncoder(2, 2, outside)
    for layer in (lagtri.LagLinear(MESH, 1, outside), *(each.set_knots([0, 1]) for each in hats)):
        graph = compiled_graph(layer.requires_grad_(trains), torch.rand(5, 2, requires_grad=trains))[0]
        (operator,) = (
            node.target for node in graph.nodes if getattr(node.target, "namespace", "") == "lagtri"
        )
        assert (torch.Tag.cudagraph_unsafe in operator.tags) == (outside == "raise")


@pytest.mark.filterwarnings("ignore:Your compiler for AOTAutograd")
def test_the_locator_is_a_static_input():
    graph, static = compiled_graph(
        lambda *args: lagtri.interpolate(MESH, *args), torch.rand(4), torch.rand(5, 2)
    )
    inputs = [node.meta["val"] for node in graph.find_nodes(op="placeholder")]
    assert [inputs[at].dtype for at in static] == [torch.int64]
