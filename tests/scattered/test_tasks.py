import itertools

import numpy as np
import pytest
import scipy.io
import torch
from numpy.testing import assert_allclose
from torch.testing import assert_close

from lagtri import scattered
from lagtri.scattered import expressions, heat, synthetic


@pytest.mark.parametrize("name", ["perlin", "d10", "mathit", "tfrd"])
def test_generators_are_seeded(name):
    first, again, other = (getattr(scattered, name)(3, seed, targets=7) for seed in (1, 1, 2))
    assert_close(first, again, equal_nan=True, rtol=0, atol=0)
    assert first.y_target.shape == (3, 7, 1)
    assert not torch.equal(first.y_target, other.y_target)


def test_perlin_is_the_sum_over_the_lattice():
    rng = np.random.default_rng(0)
    gradients = rng.normal(size=(2, 5, 5, 2))
    x = np.append(rng.uniform(-1, 1, (2, 50, 2)), np.ones((2, 1, 2)), axis=1)
    expected = 0
    for (frequency, weight), i, j in itertools.product(((0.5, 1), (1, 0.5), (2, 0.25)), range(5), range(5)):
        t = (1 - np.abs(offset := frequency * x - (i - 2, j - 2))).clip(0)
        expected += (
            weight
            * (6 * t**5 - 15 * t**4 + 10 * t**3).prod(axis=2)
            * (offset * gradients[:, None, i, j]).sum(axis=2)
        )
    assert_allclose(synthetic.perlin_noise(gradients, x), expected / 1.75, atol=1e-12)


def test_d10_has_the_supplements_variance():
    rng = np.random.default_rng(0)
    squares = ((rng.uniform(-1, 1, (10**5, 10)) - rng.uniform(-1, 1, (10**5, 10))) ** 2).sum(axis=1)
    expected = 5 / 3 * np.exp(-squares / rng.uniform(1, 2, 10**5) ** 2).mean()
    assert scattered.d10(4000, targets=8).y_target.square().mean() == pytest.approx(expected, rel=0.06)


def test_expressions_equal_their_text():
    rng = np.random.default_rng(0)
    tokens, x = expressions.skeletons(rng, 200, False), rng.uniform(-0.3, 0.3, (200, 5, 2))
    a, b = expressions._constants(rng, tokens, (-1, 1))
    forms = "x[0]", "x[1]", "{}**2", "{}**3", "exp({})", "sin({})", "cos({})", "{} + {}", "{} * {}", "{} - {}"
    results = expressions.evaluate(tokens, a, b, x[: len(tokens)])
    for row, result in enumerate(results):
        stack = []
        for step, form in enumerate(forms[token] for token in tokens[row] if token >= 0):
            operands = [stack.pop() for _ in range(form.count("{}"))][::-1]
            stack.append(f"({a[row, step]} * ({b[row, step]} + ({form.format(*operands)})))")
        known = ~np.isnan(result)
        assert_allclose(result[known], eval(*stack, vars(np) | {"x": x[row].T})[known], atol=1e-12)
    assert np.isfinite(results).mean() > 0.9
    assert set(((a != 1) * 1 + (b != 0)).sum(axis=1)) == {0, 1, 2, 3}


def test_mathit_holds_skeletons_out_and_scales_to_one():
    assert [len(expressions._shapes(size)) for size in (4, 5, 6)] == [90, 394, 1806]  # Schröder numbers
    functions = []
    for side in (False, True):
        tokens = expressions.skeletons(np.random.default_rng(0), 9999, side)
        x = np.tile([[0.31, -0.7], [0.9, 0.43], [0.31, 0.43]], (len(tokens), 1, 1))
        values = expressions.evaluate(tokens, np.ones(tokens.shape), np.zeros(tokens.shape), x)
        functions.append(
            {*map(tuple, values[(np.abs(values[:, :2] - values[:, 2:]) > 1e-6).all(axis=1)].round(9))}
        )
    assert len(functions[1]) > 200
    assert not functions[0] & functions[1]
    tasks = scattered.mathit(300, test=True)
    sizes = tasks.y_obs.isfinite().sum(dim=(1, 2))
    assert (sizes.min(), 40 < sizes.max() < 50) == (10, True)
    assert 0 <= tasks.y_target.min() < 0.9 < tasks.y_target.max() <= 1


@pytest.mark.parametrize(("case", "count"), [("hsink", 32), ("adlet", 32), ("dsine", 34)])
def test_heat_fields_solve_the_equation(case, count):
    fields, loads = heat.responses(case).reshape(-1, 200, 200), heat.heat_sources(case).reshape(-1, 200, 200)
    inner = fields[:, 1:-1, 1:-1]
    bend = (
        fields[:, 2:, 1:-1] + fields[:, :-2, 1:-1] + fields[:, 1:-1, 2:] + fields[:, 1:-1, :-2] - 4 * inner
    ) * 1990**2
    assert_allclose(-bend[1:].sum(axis=(1, 2)), loads.sum(axis=(1, 2)), rtol=0.02)
    assert_allclose(bend[0], 0, atol=1e-5)
    x, y = np.meshgrid(*[np.linspace(0, np.pi, 200)] * 2)
    if case == "adlet":
        assert_allclose(fields[0], 15 * np.sin(x) * np.sinh(y) / np.sinh(np.pi), atol=1e-3)
        assert loads[0].sum() == pytest.approx(30**2, rel=0.07)
    assert scattered.tfrd(1, case=case).x_obs.shape == (1, count, 2)


def test_tfrd_files_and_metrics(tmp_path):
    made = scattered.tfrd(1)
    kelvin = 298 + 50 * made.y_target.numpy().ravel()
    readings = np.where(np.isin(np.arange(40_000), heat.sensors("adlet")), kelvin, 0)
    scipy.io.savemat(
        path := tmp_path / "a.mat", {"u": kelvin.reshape(200, 200), "u_obs": readings.reshape(200, 200)}
    )
    assert_close(scattered.read_tfrd(path), made)
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(ValueError, match="damaged"):
        scattered.read_tfrd(path)
    metrics = scattered.tfrd_metrics(np.eye(1, 40_000), "adlet")
    assert {k: v[0] for k, v in metrics.items()} == pytest.approx(
        {"MAE": 50 / 40_000, "MaxAE": 50, "CMAE": 0, "M-CAE": 0, "BMAE": 50 / 1584}
    )


def test_ptv_frames(shared_data, tmp_path):
    ((x, y),) = scattered.read_ptv(shared_data / "data/ptv_frame_0000.npy")
    sample = np.load(shared_data / "data/ptv.npz")
    assert_allclose(np.sort(20 * y[:, 0]), np.sort(sample["uv"][: len(y), 0]), atol=1e-4)
    assert [part.shape[1] for part in scattered.ptv_tasks([(x, y)])] == [512, 512, 3629, 3629]
    np.save(tmp_path / "0.npy", x)
    with pytest.raises(ValueError, match="particles, 2, 2"):
        scattered.read_ptv(tmp_path)


def test_tasks_from_fields_never_observe_their_targets():
    x = np.append(np.arange(40.0).repeat(2), np.nan)
    tasks = scattered.from_fields([(x, 2 * x), (x[:10], 2 * x[:10])], (3, 20), 9)(50, 0)
    assert_close(tasks.y_target, 2 * tasks.x_target, equal_nan=True)
    assert not (tasks.x_obs == tasks.x_target.mT).any()
    assert tasks.x_target[:, 0].isfinite().all()
    with pytest.raises(ValueError, match="field 1 has 1 different"):
        scattered.from_fields([(x, x), (x[:2], x[:2])])


def test_noise_goes_on_the_observed_values_alone():
    x = np.arange(400.0)
    tasks = scattered.from_fields([(x, np.c_[x, x])], 100, noise=[0, 0.5])(40, 0)
    assert (tasks.y_obs - tasks.x_obs).std(dim=(0, 1)).tolist() == pytest.approx([0, 0.5], abs=0.02)
    assert (tasks.y_target == tasks.x_target).all()
    with pytest.raises(ValueError, match="noise must be"):
        scattered.from_fields([(x, x)], noise=[1, 2])


def test_mathit_takes_a_number_of_observed_points():
    tasks = scattered.mathit(5, observed=70, targets=3)
    assert tasks.y_obs.shape == (5, 70, 1)
    assert tasks.y_obs.isfinite().all()
