import warnings

import pytest
import torch

import lagtri

SQUARE = lagtri.meshing.grid([0, 1], [0, 1])
LAYERS = {
    "LagLinear": lambda: lagtri.LagLinear(SQUARE, 1),
    "LagEncoder": lambda: lagtri.LagEncoder(SQUARE),
    "HatLinear": lambda: lagtri.HatLinear(2, 1, 4),
    "HatEncoder": lambda: lagtri.HatEncoder(2, 4),
}


@pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)
def test_a_first_batch_beyond_the_nodes_is_told_of_once(make):
    layer, x = make(), torch.rand(4, 10, 2)
    far = x + torch.tensor([0, 40])
    with pytest.warns(UserWarning, match="100% of this first batch, column 1 is outside 0 to 1"):
        layer(far)
    with warnings.catch_warnings(action="error"):
        layer(far), make()(x), make().eval()(far), torch.vmap(make())(far.repeat(1, 2, 1))
