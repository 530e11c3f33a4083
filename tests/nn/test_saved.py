"""States that were averaged or cast, and those of release 0.1."""

import copy
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import lagtri
from lagtri import scattered

AVERAGES = {
    "integers apart": lambda values: (
        sum(values) / len(values) if values[0].is_floating_point() else sum(values) // len(values)
    ),
    "all as floats": lambda values: sum(values) / len(values),
    "in float64 and back": lambda values: torch.stack(values).double().mean(dim=0).to(values[0].dtype),
}
CHECKSUMS = "mesh_checksum", "start_checksum", "knots_are_set"


def square(low=2, side=5):
    return lagtri.meshing.grid(*[np.linspace(low, 9, side)] * 2)


LAYERS = {
    "mesh": lambda: lagtri.LagLinear(square(), 1),
    "mesh round 0": lambda: lagtri.LagLinear(square(-9), 1),
    "learned nodes": lambda: lagtri.LagLinear(square(), 1, learn_nodes=True),
    "hats": lambda: lagtri.HatLinear(2, 1, 5).set_knots(np.linspace(2, 9, 5)),
    "learned knots": lambda: lagtri.HatLinear(2, 1, 5, learn_knots=True).set_knots(np.linspace(2, 9, 5)),
}


def averaged(states, average):
    return {key: average([state[key] for state in states]) for key in states[0]}


def shaken(layer):
    for parameter in layer.parameters():
        parameter.data = 0.1 * torch.randn_like(parameter)
    return layer


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("average", AVERAGES.values(), ids=AVERAGES)
@pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)
def test_an_average_of_states_is_the_average_of_the_parameters(make, average, count):
    torch.manual_seed(count)
    members, layer, expected = [shaken(make()) for _ in range(count)], make(), make()
    for mean, *parts in zip(expected.parameters(), *(member.parameters() for member in members), strict=True):
        mean.data = torch.stack(parts).mean(dim=0).detach()
    layer.load_state_dict(averaged([member.state_dict() for member in members], average))
    x = 2 + 7 * torch.rand(50, 2)
    assert_close(layer(x), expected(x))


@pytest.mark.parametrize("average", AVERAGES.values(), ids=AVERAGES)
@pytest.mark.parametrize("learn_nodes", [False, True])
def test_an_average_whose_mesh_is_lost_is_refused(average, learn_nodes):
    one, other = (lagtri.LagLinear(square(low), 1, learn_nodes=learn_nodes) for low in (2.1, 3.3))
    for states in ([one.state_dict()] * 2, [one.state_dict(), other.state_dict()]):
        with pytest.raises(ValueError, match="averaged"):
            other.load_state_dict(averaged(states, average))


@pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)
def test_states_without_checksums_load_unless_averaged(make):
    saved, x = shaken(make()), 9 * torch.rand(50, 2)
    state = {key: value for key, value in saved.state_dict().items() if key not in CHECKSUMS}
    (layer := make()).load_state_dict(copy.copy(state))
    assert_close(layer(x), saved(x), rtol=0, atol=0)
    if isinstance(saved, lagtri.LagLinear):
        with pytest.raises(ValueError, match="averaged"):
            make().load_state_dict(averaged([state] * 2, AVERAGES["integers apart"]))


def test_an_interpolators_units_survive_averaging_or_are_refused():
    model = scattered.HINT(2, 1, preset="small")
    model.fit_units(
        scattered.Tasks(*(50 + 9 * part for part in scattered.perlin(2, 0, observed=9, targets=9)))
    )
    state, units = averaged([model.state_dict()] * 2, AVERAGES["integers apart"]), model.unit_bits.clone()
    model.load_state_dict(state)
    assert torch.equal(model.unit_bits, units)
    with pytest.raises(ValueError, match="averaged"):
        scattered.HINT(2, 1, preset="small").load_state_dict(state)


def test_states_that_release_0_1_saved_give_its_outputs():
    saved, other = torch.load(Path(__file__).with_name("states_format_1.pt")), square(0, 2)
    layers = [lagtri.LagLinear(other, 2, learn_nodes=learns) for learns in (False, True)]
    layers += [lagtri.HatLinear(2, 2, 9, learn_knots=learns) for learns in (False, True)]
    for layer, (state, expected) in zip(layers, saved["layers"], strict=True):
        layer.load_state_dict(state)
        with warnings.catch_warnings(action="ignore"):  # most of the rows lie beyond the knots
            assert_close(layer(saved["x"]), expected)
