import copy

import pytest
import torch
from torch import func, nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from lagtri import HatEncoder, HatLinear

EVEN = torch.linspace(0, 1, 16)
MODELS = {
    "layer": lambda: HatLinear(2, 1, 16),
    "learned knots": lambda: HatLinear(2, 1, 16, learn_knots=True),
    "encoder": lambda: nn.Sequential(HatEncoder(2, 16), nn.Flatten(), nn.Linear(32, 1)),
}
UNITS = {
    "raw": lambda u: 20 + 60 * u,
    "signed": lambda u: 2 * u - 1,
    "tiny": lambda u: 1e-6 * u,
    "long tail": lambda u: (12 * u).exp(),
    "timestamps": lambda u: 1.7e9 + 100 * u.double(),
}


def error_after_training(model, in_units, batch, call=None):
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(300):
        u = torch.rand(batch, 2)
        optimiser.zero_grad()
        ((call or model)(in_units(u)) - (5 * u[:, :1]).sin()).square().mean().backward()
        optimiser.step()
    u = torch.rand(1000, 2)
    return (model.eval()(in_units(u)) - (5 * u[:, :1]).sin()).square().mean().sqrt()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("model", "units", "batch"),
    [
        *(("layer", units, 8) for units in UNITS),
        ("layer", "raw", 2000),
        *((model, "raw", 32) for model in MODELS),
    ],
)
def test_features_in_any_units_train(model, units, batch):
    torch.manual_seed(0)
    assert error_after_training(MODELS[model](), UNITS[units], batch) < 0.1  # a constant has 0.7


@pytest.mark.parametrize("units", ["raw", "timestamps"])
def test_a_compiled_model_places_them_too(units):
    torch.manual_seed(0)
    torch.compiler.reset()
    layer = copy.deepcopy(MODELS["layer"]())
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    assert error_after_training(layer, UNITS[units], 32, compiled) < 0.1


def test_a_feature_within_the_unit_range_keeps_even_knots():
    layer, x = MODELS["layer"](), torch.rand(2000, 2) * torch.tensor([0.3, 50])
    layer(x)
    assert_close(layer.knots[0], EVEN)
    assert_close(layer.knots[1], x[:, 1].quantile(EVEN), atol=1e-3, rtol=0)
    before = layer.knots.clone()
    layer(x + 100)
    assert torch.equal(layer.knots, before)


@pytest.mark.filterwarnings("ignore:in 100% of the first rows")
def test_knots_stay_unless_they_are_unset_and_the_layer_trains():
    x, loaded, old = 50 * torch.rand(40, 2) + 9, MODELS["layer"](), MODELS["layer"]()
    (trained := MODELS["layer"]())(torch.rand(3, 2))
    loaded.load_state_dict(trained.state_dict())
    old.load_state_dict({key: value for key, value in old.state_dict().items() if key != "knots_are_set"})
    layers = [
        loaded,
        old,
        MODELS["layer"]().set_knots(EVEN),
        MODELS["layer"]().eval(),
        HatLinear(2, 1, 16, "zero"),
    ]
    for layer in layers:
        layer(x)
    (unused := MODELS["layer"]().requires_grad_(False))(x)
    torch.export.export(exported := MODELS["layer"](), (x,))
    for layer in (*layers, unused, exported):
        assert_close(layer.knots, EVEN.expand(2, -1))
    (edited := MODELS["layer"]()).knots.mul_(2)
    edited(x)
    assert_close(edited.knots[0], 2 * EVEN)


@pytest.mark.parametrize("scale", [1, 100])
def test_no_forward_pass_but_the_first_moves_them(scale):
    layer, encoder, x = MODELS["layer"](), HatEncoder(2, 16), scale * torch.rand(100, 2)
    optimiser = torch.optim.SGD(layer.parameters(), lr=0.1)
    for _ in range(3):
        layer(x).sum().backward()
        optimiser.step()
    with torch.no_grad():
        encoder(x)
    for module in (layer, encoder):
        before = module(x)
        assert module.knots.max() > 0.9 * scale
        module(900 * torch.randn(2000, 2))
        assert torch.equal(module(x), before)


def test_unset_knots_in_evaluation_are_warned_of():
    with pytest.warns(UserWarning, match="place them with fit_knots"):
        MODELS["layer"]().eval()(9 + torch.rand(40, 2))


def test_a_fresh_state_leaves_them_unset():
    (layer := MODELS["layer"]()).load_state_dict(MODELS["layer"]().state_dict())
    layer(9 + torch.rand(40, 2))
    assert layer.knots.min() > 9


def test_gradients_while_they_move():
    layer, first, second = MODELS["layer"](), 9 * torch.rand(8, 2), 20 * torch.rand(8, 2)
    (checkpoint(layer, first, use_reentrant=False).sum()).backward()
    assert_close(layer.weight.grad, torch.autograd.grad(layer.eval()(first).sum(), layer.weight)[0])
    (layer.train()(first).sum() + layer(second).sum() + layer(torch.cat([second] * 4)).sum()).backward()
    assert_close(layer.weight.grad.sum(), torch.tensor(2.0 * (8 + 8 + 8 + 32)))


def test_functional_training_places_them():
    layer, x = MODELS["layer"](), 9 + torch.rand(40, 2)
    each = func.vmap(
        func.grad(lambda weight, row: func.functional_call(layer, {"weight": weight}, row).sum()), (None, 0)
    )
    each(layer.weight.detach(), x)
    assert_close(layer.knots[:, [0, -1]], torch.stack(x.aminmax(dim=0), dim=1))
