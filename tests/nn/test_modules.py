import copy
import io
import multiprocessing

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.testing import assert_close

import lagtri
from tests.support import meshes

MESH = meshes.figure_2()


@pytest.mark.parametrize("outside", ["nearest", "zero", "nan"])
def test_dense_sparse_matrix_and_layer_agree(outside, device):
    x = torch.tensor(meshes.points_around(MESH, 24), device=device).view(2, 12, 2).requires_grad_()
    encoder = lagtri.LagEncoder(MESH, outside).to(device)
    layer = lagtri.LagLinear(MESH, 3, outside, device=device, dtype=torch.float64)
    index, weight = encoder.sparse(x)
    assert (index.shape, index.dtype, index.min() >= 0) == ((2, 12, 3), torch.int64, True)
    expected = layer(x)
    slope = torch.autograd.grad(expected.nansum(), x)
    for result in (
        encoder(x) @ layer.weight,
        (layer.weight[index] * weight[..., None]).sum(dim=-2),
        torch.sparse.mm(encoder.design_matrix(x), layer.weight).view(2, 12, 3),
    ):
        assert_close(result, expected, equal_nan=True)
        assert_close(torch.autograd.grad(result.nansum(), x), slope)


def test_the_outside_rule_can_be_changed():
    layer, x = lagtri.LagLinear(meshes.figure_2(), 1, "zero"), torch.tensor([-1.0, -1.0])
    assert layer(x) == 0
    layer.outside = "nearest"
    assert layer(x) == layer.weight[0]


def test_a_nan_query_fills_its_own_dense_row():
    encoding = lagtri.LagEncoder(MESH)(torch.tensor([[np.nan, 1], [0.0, 0]]))
    assert encoding[0].isnan().all()
    assert encoding[1].tolist() == [1, 0, 0, 0, 0, 0, 0, 0]
    assert lagtri.LagEncoder(MESH)(torch.zeros(2)).shape == (8,)


def test_a_huge_dense_encoding_is_refused():
    with pytest.raises(MemoryError, match=r"298.0 GiB.*encoder.sparse"):
        lagtri.LagEncoder(MESH)(torch.zeros(2).expand(10**10, 2))


def test_layer_learns_a_function():
    torch.manual_seed(0)
    x = torch.rand(2000, 2)
    y = torch.sin(4 * x).prod(dim=1, keepdim=True)
    layer = lagtri.LagLinear(lagtri.meshing.multiscale(x, 150), 1)
    optimiser = torch.optim.Adam(layer.parameters(), lr=0.05)
    for _ in range(150):
        optimiser.zero_grad()
        loss = ((layer(x) - y) ** 2).mean()
        loss.backward()
        optimiser.step()
    assert loss < 2e-4


def test_geometry_keeps_its_precision_when_the_module_is_cast():
    mesh = meshes.transformed(MESH, offset=4.5e6)
    layer = lagtri.LagLinear(mesh, 1).half().type(torch.float32)
    layer.load_state_dict(
        {k: v.half() if v.is_floating_point() else v for k, v in layer.state_dict().items()}
    )
    assert_close(layer(torch.tensor(mesh.points)), layer.weight, rtol=0, atol=0)


def test_the_mesh_travels_with_the_module():
    model = torch.nn.Sequential(lagtri.LagLinear(MESH, 2))
    x = torch.tensor(meshes.points_around(MESH))
    files = io.BytesIO(), io.BytesIO()
    for file, content in zip(files, (model.state_dict(), model), strict=True):
        torch.save(content, file)
        file.seek(0)
    other = torch.nn.Sequential(lagtri.LagLinear(meshes.random_mesh(2, n_nodes=8), 2))
    other.load_state_dict(torch.load(files[0], weights_only=True))
    for each in (other, copy.deepcopy(model), torch.load(files[1], weights_only=False)):
        assert_close(each(x), model(x))
    assert model.to("meta")(x.to("meta")).shape == (100, 2)


def test_a_state_that_does_not_fit_is_refused():
    layer = lagtri.LagLinear(MESH, 2)
    with pytest.raises(RuntimeError, match=r"Missing key.*mesh_simplices"):
        layer.load_state_dict({"weight": layer.weight})
    with pytest.raises(ValueError, match="saved mesh has 40 nodes"):
        layer.load_state_dict(lagtri.LagLinear(meshes.random_mesh(2), 2).state_dict())
    layer.weight = torch.nn.Parameter(torch.zeros(3, 2))
    with pytest.raises(ValueError, match=r"weight must have shape \[8"):
        layer(torch.zeros(2))


def test_trains_after_first_use_in_inference_mode():
    mesh, x = meshes.figure_2(), torch.ones(1, 2, requires_grad=True)
    with torch.inference_mode():
        lagtri.interpolate(mesh, mesh.points, x)
    lagtri.interpolate(mesh, mesh.points, x).sum().backward()
    assert_allclose(x.grad, 1)


def test_compiles_as_one_graph():
    layer, x = lagtri.LagLinear(MESH, 2), torch.rand(7, 2, requires_grad=True)
    results = [f(x) for f in (layer, torch.compile(layer, fullgraph=True, backend="aot_eager"))]
    assert_close(*[(out, *torch.autograd.grad(out.sum(), (x, layer.weight))) for out in results])


def _interpolate_many():
    x = np.ones((200_000, 2))
    assert np.allclose(lagtri.interpolate(MESH, MESH.points, x), x)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_survive_a_fork_and_leave_torch_alone():
    threads = torch.get_num_threads()
    _interpolate_many()
    child = multiprocessing.get_context("fork").Process(target=_interpolate_many, daemon=True)
    child.start()
    child.join(120)
    assert (child.exitcode, torch.get_num_threads()) == (0, threads)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="outside must be one of"):
        lagtri.LagEncoder(MESH, "edge")
    with pytest.raises(ValueError, match="out_features"):
        lagtri.LagLinear(MESH, 0)
    with pytest.raises(TypeError, match="must be a tensor, not ndarray"):
        lagtri.LagEncoder(MESH)(np.zeros((3, 2)))
