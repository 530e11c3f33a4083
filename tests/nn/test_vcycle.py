import copy
import io

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from lagtri import HatLinear, VCycle
from lagtri.nn import rebin
from tests.support.oracle import equation_6


def front(x):
    return torch.tanh(60 * (x[:, :1] - 0.7))


def setup(n=12, **options):
    torch.manual_seed(0)
    layer = HatLinear(1, 1, n)
    optimiser = torch.optim.Adam(layer.parameters(), lr=0.03)
    return layer, optimiser, VCycle(layer, optimiser, **options)


def train(layer, optimiser, cycle, steps, early=False, draw=torch.rand):
    for step in steps:
        x = draw(256, 1, generator=torch.Generator().manual_seed(step))
        losses = (layer(x) - front(x)).square()
        optimiser.zero_grad()
        if early:
            cycle.step(losses)
        losses.mean().backward()
        optimiser.step()
        if not early:
            cycle.step(losses)


def test_knots_gather_at_a_front_and_the_error_falls():
    x, errors = torch.linspace(0, 1, 5000)[:, None], []
    for every in (10**6, 50):
        train(*(parts := setup(every=every)), range(1000))
        errors.append((parts[0](x) - front(x)).square().mean())
    knots = parts[0].knots[0]
    assert errors[1] < errors[0] / 20
    assert ((knots - 0.7).abs() < 0.1).sum() >= 6
    assert knots[[0, -1]].tolist() == [0, 1]


def test_step_may_come_before_the_backward_pass():
    runs = [setup(every=7) for _ in range(2)]
    for early, parts in enumerate(runs):
        train(*parts, range(30), early)
    assert_close(runs[0][0].state_dict(), runs[1][0].state_dict(), rtol=0, atol=0)
    assert not torch.equal(runs[0][0].knots, setup()[0].knots)


def test_resume_is_exact():
    first, second, file = setup(every=10), setup(every=10), io.BytesIO()
    train(*first, range(25))
    torch.save([part.state_dict() for part in first], file)
    file.seek(0)
    for part, state in zip(second, torch.load(file), strict=True):
        part.load_state_dict(state)
    for parts in (first, second):
        train(*parts, range(25, 60))
    assert_close(first[0].state_dict(), second[0].state_dict(), rtol=0, atol=0)


def test_evaluation_changes_nothing():
    layer, optimiser, cycle = setup(every=1)
    train(layer, optimiser, cycle, range(3))
    before, x = copy.deepcopy((layer.state_dict(), cycle.state_dict())), torch.rand(50, 1)
    cycle.step(layer.eval()(x))
    with torch.no_grad():
        cycle.step(layer.train()(x))
    assert_close((layer.state_dict(), cycle.state_dict()), before, rtol=0, atol=0)


def test_ties_and_missing_values_leave_the_knots_apart():
    layer = HatLinear(2, 1, 30)
    cycle, x = VCycle(layer, every=1), torch.tensor([0.3, torch.nan]).repeat(20, 1)
    for step in range(150):
        layer(x)
        cycle.step(torch.tensor([1.0, torch.nan] * 10) if step % 2 else torch.ones(20))
    assert layer.knots.diff().min() > 0.009 / 29
    assert (layer.knots[0] - 0.3).abs().median() < 0.01
    assert_close(layer.knots[1], torch.linspace(0, 1, 30))
    assert layer.weight.isfinite().all()


def test_the_carried_head_is_the_least_squares_fit():
    rng = np.random.default_rng(0)
    old, new = (np.hstack([[[0]] * 2, np.sort(rng.random((2, 6))), [[1]] * 2]) for _ in range(2))
    table, x = rng.normal(size=(16, 3)), torch.linspace(0, 1, 20_001).double()[:, None].expand(-1, 2)
    result = rebin.carried(table, old, new, np.diff(rebin.halved(old))).reshape(2, 8, 3)
    before, after = (equation_6(x, torch.tensor(knots)).transpose(0, 1) for knots in (old, new))
    best = torch.linalg.lstsq(after, before @ torch.tensor(table).view(2, 8, 3)).solution
    assert_close(torch.tensor(result), best, atol=0.03, rtol=0)


def test_a_line_and_the_moments_are_carried():
    layer, optimiser, cycle = setup(every=1)
    train(layer, optimiser, cycle, range(1))
    moment, old = optimiser.state[layer.weight]["exp_avg_sq"], layer.knots.clone()
    layer.weight.data.copy_(3 * old[..., None])
    moment.copy_(old[..., None])
    layer.weight.grad = None
    layer(x := torch.rand(99, 1))
    optimiser.step()
    cycle.step(x)
    assert (layer.knots - old).abs().max() > 0.02
    assert_close((layer.weight[..., 0] / 3, moment[..., 0]), (layer.knots, layer.knots))


@pytest.mark.parametrize("shape", [(4,), (4, 5), (20,), (4, 5, 2)])
def test_losses_for_sequences_in_a_compiled_model(shape):
    torch.compiler.reset()
    model = nn.Sequential(nn.Sigmoid(), HatLinear(3, 1, 5))
    cycle, x = VCycle(model, every=1, top=0.25), torch.full((4, 5, 3), 9.0)
    x[0] = -9
    torch.compile(model, fullgraph=True, backend="eager")(x)
    cycle.step(-torch.arange(float(np.prod(shape))).view(shape))
    assert (model[1].knots[:, 2] < 0.45).all()


def test_levels_and_frozen_layers_keep_their_knots():
    x = torch.stack([torch.arange(320.0) % 16, torch.rand(320) ** 3], dim=1)
    layers = nn.ModuleList([HatLinear(2, 1, 16).fit_knots(x), HatLinear(2, 1, 4).requires_grad_(False)])
    cycle, before = VCycle(layers, every=1), copy.deepcopy(layers)
    cycle.step(sum(layer(x) for layer in layers))
    assert (layers[0].knots == before[0].knots).all(dim=1).tolist() == [True, False]
    assert_close(layers[1].state_dict(), before[1].state_dict(), rtol=0, atol=0)


def test_copies_and_a_second_forward_pass_still_move():
    layer, optimiser, cycle = copy.deepcopy(setup(every=1))
    cycle.step(layer(x := torch.rand(99, 1)))
    layer(x).sum().backward()
    optimiser.step()
    assert not torch.equal(layer.knots, setup()[0].knots)
    layer.eval()
    with pytest.warns(UserWarning, match="evaluation mode"):
        optimiser.step()


def test_misuse_is_named():
    layer, _, cycle = setup()
    with pytest.raises(RuntimeError, match="must follow a forward pass"):
        cycle.step(torch.ones(5))
    with pytest.raises(ValueError, match='reduction="none"'):
        cycle.step(layer(torch.rand(5, 1)).mean())
    with pytest.raises(ValueError, match="rows"):
        cycle.step(layer(torch.rand(5, 3, 1))[..., 0].T)
    with pytest.raises(ValueError, match="fixed knots"):
        VCycle(HatLinear(1, 1, 4, learn_knots=True))
    with pytest.raises(ValueError, match="saved histograms"):
        cycle.load_state_dict(setup(5)[2].state_dict())
