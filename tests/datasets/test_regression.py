import numpy as np
import pytest
from scipy.special import sph_harm_y
from sklearn.metrics import r2_score

from lagtri import datasets


@pytest.mark.parametrize(
    ("name", "shape", "ceiling"),
    [
        ("A1", (1000, 1), 0.971),
        ("A2", (7500, 2), 0.993),
        ("B1", (1000, 1), 0.9998),
        ("B2", (50_000, 2), 0.9998),
        ("A", (5000, 1), 0.501),
        ("B", (5000, 1), 1),
        ("C", (5000, 1), 0.9996),
        ("E2", (5000, 1), 0.962),
        ("E4", (40_000, 2), 1),
    ],
)
def test_sizes_and_noise_ceilings(name, shape, ceiling):
    data = datasets.paper(name)
    assert (data.x_train.shape, len(data.y_test)) == (shape, shape[0] // 5)
    assert 1 - r2_score(data.y_train, data.mean(data.x_train)) == pytest.approx(1 - ceiling, rel=0.2)
    assert 1 - data.ceiling == pytest.approx(1 - ceiling, rel=0.15)
    assert np.array_equal(data.y_test, datasets.paper(name).y_test)
    assert not np.array_equal(data.y_test, datasets.paper(name, seed=1).y_test)


def test_the_harmonic_is_scipys():
    data = datasets.paper("E4")
    assert np.allclose(data.y_test @ [1, 1j], sph_harm_y(4, 2, data.x_test[:, 1], data.x_test[:, 0]))


def test_the_solutions_satisfy_their_equation():
    data = datasets.paper("E5")
    assert data.y_train.shape == (10_000, 33 * 33)
    u, (alpha, beta) = data.y_test[:20].reshape(-1, 33, 33), data.x_test[:20].T[..., None, None]
    inner, ticks = u[:, 1:-1, 1:-1], np.linspace(0, 1, 33)[1:-1]
    laplacian = (u[:, 2:, 1:-1] + u[:, :-2, 1:-1] + u[:, 1:-1, 2:] + u[:, 1:-1, :-2] - 4 * inner) * 32**2
    source = (alpha * np.outer(np.cos(ticks), np.sin(ticks)) - 1) ** 2 + 1
    assert np.allclose(laplacian + (inner - beta) ** 2, source, atol=1e-9)
    assert np.allclose(u[:, [0, -1]], beta)
