import warnings

import pytest
import torch

import lagtri

SQUARE = lagtri.meshing.grid([0, 1], [0, 1])
LAYERS = {
    "LagLinear": lambda: lagtri.LagLinear(SQUARE, 1),
    "LagEncoder": lambda: lagtri.LagEncoder(SQUARE),
    "HatLinear": lambda: lagtri.HatLinear(2, 1, 4).set_knots([0, 0.3, 0.6, 1]),
    "HatEncoder": lambda: lagtri.HatEncoder(2, 4).set_knots([0, 0.3, 0.6, 1]),
}


@pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)
def test_first_rows_beyond_the_nodes_are_told_of_once(make):
    layer, x = make(), torch.rand(4, 10, 2)
    far = x + torch.tensor([0, 40])
    with pytest.warns(UserWarning, match="100% of the first rows, column 1 is outside 0 to 1"):
        list(map(layer, far))
    with warnings.catch_warnings(action="error"):
        layer(far), make()(x), make().eval()(far), torch.vmap(make())(far.repeat(1, 2, 1))
