import numpy as np
import pytest
from sklearn.metrics import r2_score

from lagtri import datasets


@pytest.mark.parametrize(
    ("name", "shape", "ceiling"),
    [
        ("A1", (1000, 1), 0.971),
        ("A2", (7500, 2), 0.993),
        ("B1", (1000, 1), 0.9998),
        ("B2", (50_000, 2), 0.9998),
    ],
)
def test_sizes_and_noise_ceilings(name, shape, ceiling):
    data = datasets.paper(name)
    assert (data.x_train.shape, len(data.y_test)) == (shape, shape[0] // 5)
    assert 1 - r2_score(data.y_train, data.mean(data.x_train)) == pytest.approx(1 - ceiling, rel=0.2)
    assert np.array_equal(data.y_test, datasets.paper(name).y_test)
    assert not np.array_equal(data.y_test, datasets.paper(name, seed=1).y_test)
