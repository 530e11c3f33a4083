import numpy as np
import pytest
import scipy.interpolate
import torch
from numpy.testing import assert_allclose

from lagtri import griddata

RNG = np.random.default_rng(0)
POINTS, VALUES, XI = RNG.random((60, 3)), RNG.normal(size=(60, 2)), RNG.random((4, 9, 3))
PLANE = POINTS[:, :2]
METHODS = "linear", "nearest", "cubic"
CALLS = {
    "3-D": (POINTS, VALUES, XI, {}),
    "tuples": (tuple(PLANE.T), VALUES[:, 0], (XI[0, :, :1], XI[1, :, 0]), {}),
    "scalars": (PLANE, VALUES[:, 0], (0.5, 0.4), {}),
    "one point": (PLANE, VALUES[:, 0], np.array([0.5, 0.4]), {}),
    "no points": (PLANE, VALUES, np.empty((0, 2)), {}),
    "fill": (PLANE, VALUES, XI[..., :2], {"fill_value": -7}),
    "nan values": (PLANE, np.where(VALUES > 1, np.nan, VALUES), XI[..., :2], {"fill_value": 0}),
    "complex": (PLANE, VALUES @ [1, 1j], XI[..., :2], {"fill_value": 0}),
    "unequal axes": (PLANE * [1, 300], VALUES, XI[..., :2] * [1, 300], {}),
    "rescale": (PLANE * [1, 300], VALUES, XI[..., :2] * [1, 300], {"rescale": True}),
    "1-D": (POINTS[:, 0], VALUES, XI[0] * 1.2, {}),
    "1-D columns": (POINTS[:, :1], VALUES[:, 0], XI[0, :, :1], {}),
    "1-D tuples": ((POINTS[:, 0],), VALUES[:, 0], (XI[0, :, 0],), {}),
    "integers": (PLANE, np.arange(60), XI[..., :2], {}),
}


def as_tensors(item):
    if isinstance(item, tuple):
        return tuple(map(as_tensors, item))
    return torch.tensor(item) if getattr(item, "dtype", int) != int else item  # noqa: E721


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_equals_scipy(call):
    *inputs, options = call
    expected = scipy.interpolate.griddata(*inputs, **options)
    for given in (inputs, as_tensors(tuple(inputs))):
        result = griddata(*given, **options)
        assert isinstance(result, np.ndarray if given is inputs else torch.Tensor)
        assert_allclose(
            np.asarray(result) if given is inputs else result.numpy(), expected, atol=1e-11, strict=True
        )


def test_repeated_points_get_their_mean():
    points, values = [[0, 0], [1, 0], [0, 1], [1, 0]], [1.0, 2, 3, 6]
    for given in (values, torch.tensor(values)):
        assert griddata(points, given, [[1, 0], [0.5, 0]]).tolist() == [4, 2.5]


@pytest.mark.parametrize("method", METHODS)
def test_survey_coordinates_keep_every_point(method):
    points = np.random.default_rng(0).random((1000, 2)) * 20 + [5e5, 5.4e6]
    assert_allclose(griddata(points, np.arange(1000), points, method), np.arange(1000), atol=1e-9)


@pytest.mark.parametrize(
    ("dim", "method", "fill_value"),
    [
        (2, "linear", 0),
        (2, "linear", "extrapolate"),
        (1, "cubic", "extrapolate"),
        (2, "cubic", "extrapolate"),
    ],
)
def test_gradients_reach_values_queries_and_points(dim, method, fill_value):
    xi = np.vstack([XI[0, :4, :dim] / 2 + 0.25, [1.2] * dim])
    inputs = [torch.tensor(array, requires_grad=True) for array in (PLANE[:10, :dim], VALUES[:10], xi)]

    def function(*inputs):
        return griddata(*inputs, method, fill_value)

    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, fast_mode=method == "cubic")
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=method == "cubic")


def test_torch_func_and_integer_tensors():
    slope = torch.func.grad(lambda values: griddata([[0, 0], [2, 0], [0, 2]], values, [[1, 0]]).sum())
    assert slope(torch.ones(3)).tolist() == [0.5, 0.5, 0]
    assert griddata(torch.tensor([0, 2]), [1, 3], torch.tensor([1])).tolist() == [2]
    assert torch.equal(
        griddata([0, 2, 2], torch.tensor([1, 3, 8]), [0.9, 9], "nearest"), torch.tensor([1, 3])
    )


@pytest.mark.parametrize("method", METHODS)
def test_vmap_over_values_and_their_gradient(method):
    values, xi = torch.tensor(VALUES, requires_grad=True), XI[0, :, :2] / 2 + 0.25
    out = torch.vmap(lambda values: griddata(PLANE, values, xi, method), 1, 1)(values)
    assert_allclose(out.detach(), griddata(PLANE, VALUES, xi, method))
    assert_allclose(
        torch.autograd.grad(out.sum(), values)[0][:, 0],
        griddata(PLANE, np.eye(60), xi, method).sum(axis=0),
        atol=1e-12,
    )


def test_on_each_back_end(device):
    result = griddata(POINTS, torch.tensor(VALUES, device=device), XI)
    assert_allclose(result.cpu(), scipy.interpolate.griddata(POINTS, VALUES, XI), atol=1e-11)
    for method in ("nearest", "cubic"):
        result = griddata(PLANE[:9], torch.tensor(VALUES[:9], device=device), XI[0, :, :2], method, 0)
        assert_allclose(
            result.cpu(),
            scipy.interpolate.griddata(PLANE[:9], VALUES[:9], XI[0, :, :2], method, 0),
            atol=1e-5,
        )


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="60 points, but values"):
        griddata(PLANE, VALUES[1:], PLANE)
    with pytest.raises(ValueError, match=r"xi must have shape \[..., 2\]"):
        griddata(PLANE, VALUES, XI)
    with pytest.raises(ValueError, match="1 or 2 dimensions, not 3"):
        griddata(POINTS, VALUES, XI, "cubic")
    with pytest.raises(ValueError, match="'extrapolate', not 'nearest'"):
        griddata(POINTS, VALUES, XI, fill_value="nearest")


@pytest.mark.parametrize("method", ["nearest", "cubic"])
@pytest.mark.parametrize("name", [name for name in CALLS if name not in ("3-D", "nan values")])
def test_other_methods_equal_scipy(name, method):
    *inputs, options = CALLS[name]
    expected = scipy.interpolate.griddata(*inputs, method, **options)
    for given in (inputs, as_tensors(tuple(inputs))):
        assert_allclose(
            torch.as_tensor(griddata(*given, method, **options)).numpy(), expected, atol=1e-4, strict=True
        )


@pytest.mark.parametrize("count", [2, 3, 4, 5, 6, 33, 200])
def test_a_cubic_on_a_line_is_the_not_a_knot_spline(count):
    rng = np.random.default_rng(count)
    x, y, xi = rng.random(count) ** 3, rng.normal(size=(count, 2)), rng.uniform(-0.01, 1, 99)
    expected = scipy.interpolate.CubicSpline(np.sort(x), y[x.argsort()])(xi)
    assert_allclose(griddata(x, y, xi, "cubic", "extrapolate"), expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("method", ["linear", "cubic"])
@pytest.mark.parametrize("dim", [1, 2])
def test_extrapolation_continues_a_plane(dim, method):
    xi = np.random.default_rng(0).uniform(-1, 2, (99, dim))
    assert_allclose(
        griddata(POINTS[:, :dim], POINTS[:, :dim].sum(axis=1), xi, method, "extrapolate").ravel(),
        xi.sum(axis=1),
        atol=1e-4,
    )


def test_a_cubic_does_not_soar_beyond_slivers_on_the_hull():
    rng = np.random.default_rng(0)
    points, xi = rng.random((3000, 2)), rng.uniform(-0.05, 1.05, (5000, 2))
    result = griddata(points, np.sin(points @ [3, 2]), xi, "cubic", "extrapolate")
    assert_allclose(result, np.sin(xi @ [3, 2]), atol=0.1)


@pytest.mark.parametrize("method", METHODS)
def test_what_lies_under_a_mask_is_never_read(method):
    rng = np.random.default_rng(1)
    points, xi = rng.random((300, 2)), rng.uniform(0.2, 0.8, (400, 2))
    mask = rng.random((300, 2)) < 0.05
    results = [
        griddata(
            points,
            np.ma.array(np.where(mask, hidden, points), mask=mask),
            np.ma.masked_less(xi, 0.21),
            method,
        )
        for hidden in (-9999, 1e20)
    ]
    np.testing.assert_array_equal(*results)
    is_known = np.isfinite(results[0])
    assert 0.75 < is_known.mean() < 0.96
    assert not is_known[(xi < 0.21).any(axis=1)].any()
    assert_allclose(results[0][is_known], xi[is_known], atol=0.1 if method == "nearest" else 1e-5)


def test_rescaling_can_be_turned_off():
    points, xi = (part * [20_000, 1] for part in (PLANE, XI[..., :2]))
    for ours, theirs in ((False, False), (None, True)):
        expected = scipy.interpolate.griddata(points, VALUES, xi, rescale=theirs)
        assert_allclose(griddata(points, VALUES, xi, rescale=ours), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("shape", "method"),
    [((8, 8), "nearest"), ((8, 8), "cubic"), *((shape, "linear") for shape in [(8, 8), (80, 70), (4, 5, 6)])],
)
def test_the_order_of_gridded_rows_does_not_matter(shape, method):
    rng = np.random.default_rng(2)
    points = 250.0 * np.indices(shape).reshape(len(shape), -1).T
    values, xi = rng.random(len(points)), 125 * rng.integers(0, 2 * np.array(shape) - 1, (500, len(shape)))
    expected = griddata(points, values, xi, method)
    for order in (rng.permutation(len(points)) for _ in range(3)):
        assert_allclose(griddata(points[order], values[order], xi, method), expected, atol=1e-9)


def test_extrapolating_a_cubic_to_a_query_that_is_not_finite_spoils_no_gradient():
    xi = [[0.5, 0.5], [2, 2], [np.nan, 0.5], [np.inf, 0.5]]
    inputs = [torch.tensor(np.array(each), requires_grad=True) for each in (PLANE, VALUES, xi)]
    result = griddata(*inputs, "cubic", "extrapolate")
    assert result[2:].isnan().all()
    assert all(each.isfinite().all() for each in torch.autograd.grad(result[:2].sum(), inputs))


def test_the_nearest_value_of_a_query_whose_distance_overflows_is_nan():
    result = griddata(PLANE, VALUES[:, 0], [PLANE[3], [1e300, 0]], "nearest")
    assert_allclose(result, [VALUES[3, 0], np.nan])


@pytest.mark.parametrize("fill_value", [None, (0, 1)])
def test_a_fill_value_that_is_no_number_is_refused(fill_value):
    with pytest.raises(ValueError, match="fill_value must be a number"):
        griddata(POINTS[:, 0], VALUES[:, 0], [2, -1], "cubic", fill_value)
