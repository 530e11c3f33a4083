import copy
import io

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


def test_a_state_brings_a_mesh_of_any_size():
    layer, saved = lagtri.LagLinear(MESH, 2), lagtri.LagLinear(meshes.random_mesh(2), 2)
    optimiser, x = torch.optim.SGD(layer.parameters(), lr=1), torch.rand(50, 2)
    earlier = layer(x).sum()
    earlier.backward()
    layer.load_state_dict(saved.state_dict())
    assert_close(layer(x), saved(x))
    layer(x).sum().backward()
    optimiser.step()
    assert_close(layer.weight.sum(), saved.weight.sum() - 100)


def test_a_state_that_does_not_fit_is_refused_and_changes_nothing():
    layer, x = lagtri.LagLinear(MESH, 2), torch.rand(5, 2)
    before = layer(x)
    with pytest.raises(RuntimeError, match=r"Missing key.*mesh_simplices"):
        layer.load_state_dict({"weight": layer.weight})
    with pytest.raises(ValueError, match=r"need weight of shape \(40, 2\), but the state has \(40, 3\)"):
        layer.load_state_dict(lagtri.LagLinear(meshes.random_mesh(2), 3).state_dict())
    with pytest.raises(ValueError, match="saved mesh is 3-D"):
        layer.load_state_dict(lagtri.LagLinear(meshes.random_mesh(3), 2).state_dict())
    assert_close(layer(x), before)
    layer.weight = torch.nn.Parameter(torch.zeros(3, 2))
    with pytest.raises(ValueError, match=r"weight must have shape \[8"):
        layer(torch.zeros(2))


@pytest.mark.parametrize("learn_nodes", [False, True])
@pytest.mark.parametrize("assign", [False, True])
def test_a_module_made_on_the_meta_device_loads(assign, learn_nodes):
    saved, x = lagtri.LagLinear(meshes.random_mesh(2), 2, learn_nodes=learn_nodes), torch.rand(5, 2)
    with torch.device("meta"):
        layer = lagtri.LagLinear(MESH, 2, learn_nodes=learn_nodes)
    (layer if assign else layer.to_empty(device="cpu")).load_state_dict(saved.state_dict(), assign=assign)
    assert_close(layer(x), saved(x))


@pytest.mark.parametrize("outside", ["nearest", "zero"])
def test_a_sparse_gradient_has_one_row_for_each_node_in_use(outside, device):
    mesh = meshes.random_mesh(2)
    x = torch.tensor([[0.5, 0.5], [0.5, 0.51], [0.3, 2], [np.nan, 0]], device=device, requires_grad=True)
    dense, sparse = (lagtri.LagLinear(mesh, 3, outside, sparse=s, device=device) for s in (False, True))
    sparse.load_state_dict(dense.state_dict())
    results = [torch.autograd.grad(f(x)[:3].square().sum(), (f.weight, x)) for f in (dense, sparse)]
    assert_close(results[0], (results[1][0].to_dense(), results[1][1]))
    assert results[1][0]._nnz() == results[0][0].any(dim=1).sum()


def test_sparse_adam_trains_a_layer():
    layer, x = lagtri.LagLinear(MESH, 1, sparse=True), torch.rand(20, 2)
    optimiser = torch.optim.SparseAdam(layer.parameters(), lr=0.1)
    for _ in range(100):
        optimiser.zero_grad()
        (layer(x) - 1).square().mean().backward()
        optimiser.step()
    assert_allclose(layer(x).detach(), 1, atol=0.05)


def test_trains_after_first_use_in_inference_mode():
    mesh, x = meshes.figure_2(), torch.ones(1, 2, requires_grad=True)
    with torch.inference_mode():
        lagtri.interpolate(mesh, mesh.points, x)
    lagtri.interpolate(mesh, mesh.points, x).sum().backward()
    assert_allclose(x.grad, 1)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="outside must be one of"):
        lagtri.LagEncoder(MESH, "edge")
    with pytest.raises(ValueError, match="out_features"):
        lagtri.LagLinear(MESH, 0)
    with pytest.raises(TypeError, match="must be a tensor, not ndarray"):
        lagtri.LagEncoder(MESH)(np.zeros((3, 2)))


SMOOTH_CALLERS = {
    "LagLinear": lambda: lagtri.LagLinear(MESH, 2),
    "frozen": lambda: lagtri.LagLinear(MESH, 2).requires_grad_(False),
    "LagEncoder": lambda: lagtri.LagEncoder(MESH),
    "HatLinear": lambda: lagtri.HatLinear(2, 2, 4).eval(),
    "HatEncoder": lambda: lagtri.HatEncoder(2, 4).eval(),
}


@pytest.mark.parametrize("make", SMOOTH_CALLERS.values(), ids=SMOOTH_CALLERS)
def test_nested_derivatives_by_the_query_are_zero(make):
    x = torch.tensor([[0.9, 0.8], [0.7, 0.95], [50, 0.5], [np.nan, 0]], requires_grad=True)
    out = make()(x)[:3].flatten(1)
    (derivative,) = torch.autograd.grad((out @ torch.rand(out.shape[1])).sum(), x, create_graph=True)
    assert derivative[:2].any()
    for _ in range(3):
        (derivative,) = torch.autograd.grad(derivative[:, 0].sum(), x, create_graph=True)
        assert not derivative.any()


def test_nodes_that_need_a_gradient_are_not_detached_in_silence():
    points = torch.tensor([0.0, 1, 3], requires_grad=True)
    for make in (lagtri.meshing.grid, lagtri.meshing.delaunay, lambda p: lagtri.Mesh(p, [[0, 1], [1, 2]])):
        with pytest.raises(ValueError, match="requires a gradient"):
            make(points)
        with torch.no_grad():
            assert make(points).n_cells == 2


def test_what_the_kernels_trust_cannot_be_set():
    layer, x = lagtri.LagLinear(MESH, 2), torch.rand(5, 2)
    before, layer.locator = layer(x), torch.zeros(3, dtype=torch.int64)
    for name in ("in_features", "n_nodes", "mesh"):
        with pytest.raises(AttributeError):
            setattr(layer, name, 3)
    assert torch.equal(layer(x), before)
