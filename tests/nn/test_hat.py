import copy
import io
import pickle
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from torch import nn
from torch.testing import assert_close

from lagtri import HatEncoder, HatLinear, LagLinear, meshing
from tests.support.oracle import equation_6


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def example(**options):
    layer = HatLinear(3, 4, 6, **options).fit_knots(torch.randn(200, 3))
    if layer.learn_knots:
        nn.init.normal_(layer.knot_stretch, std=0.3)
    return layer


@pytest.mark.parametrize("batch", [(), (0,), (7,), (2, 0), (2, 5)])
def test_the_layer_is_the_encoder_and_a_head(batch, device):
    layer, x = example(device=device), torch.randn(*batch, 3, device=device)
    encoder = HatEncoder(3, 6, device=device).set_knots(layer.knots)
    assert_close(encoder(x), equation_6(x, layer.knots))
    assert_close(layer(x), torch.einsum("...fn,fnc->...c", encoder(x), layer.weight))
    index, weight = encoder.sparse(x)
    assert_close(torch.zeros(*batch, 3, 6, device=device).scatter_add(-1, index, weight), encoder(x))


def test_at_first_knots_are_even_and_there_is_no_bias():
    layer = HatLinear(3, 4, 5)
    assert_close(layer.knots, torch.linspace(0, 1, 5).expand(3, 5))
    assert [(name, p.shape) for name, p in layer.named_parameters()] == [("weight", (3, 5, 4))]


def test_knots_at_the_quantiles():
    x = np.random.default_rng(0).lognormal(sigma=4, size=(1001, 2))
    assert_close(
        HatEncoder(2, 12).double().fit_knots(x).knots.numpy(), np.quantile(x, np.linspace(0, 1, 12), axis=0).T
    )


def test_a_tie_takes_one_knot_and_few_levels_one_each():
    x = torch.randn(4000, 4)
    x[200:, 0], x[:, 1], x[:, 2], x[::2, 3] = 0.25, 7, torch.arange(4000) % 3 * 5, torch.nan
    knots = HatEncoder(4, 11).fit_knots(x).knots
    assert (knots.diff() > 0.1).all()
    assert 0.25 in knots[0]
    assert torch.histogram(x[:200, 0], knots[0]).hist.max() <= 23
    assert knots[1, 0] < 7 < knots[1, -1]
    assert {0, 5, 10} < set(knots[2].tolist())


@given(arrays(np.float64, st.integers(1, 60), elements=st.floats(-1e100, 1e100)), st.integers(2, 20))
def test_knots_increase_and_span_any_column(column, n):
    encoder = HatEncoder(1, n, "raise").fit_knots(column[:, None])
    assert (encoder.knots.diff() > 0).all()
    assert_close(encoder(torch.tensor(column)[:, None]).sum(-1), torch.ones(len(column), 1).double())


def test_more_rows_than_torch_takes_quantiles_of():
    x = torch.arange(2**24 + 3, dtype=torch.int32)[:, None] % 1001
    assert_close(HatEncoder(1, 5).fit_knots(x).knots[0], torch.linspace(0, 1000, 5), atol=1, rtol=0)


def test_timestamps_keep_their_precision():
    x = 1.7e9 + torch.rand(500, 1, dtype=torch.float64) * 60
    layer = HatLinear(1, 4, 9).fit_knots(x)
    expected = torch.einsum("qfn,fnc->qc", equation_6(x, layer.knots), layer.weight.double())
    other = HatLinear(1, 4, 9)
    other.load_state_dict(layer.state_dict())
    for each in (layer, other, copy.deepcopy(layer).float()):
        assert_close(each(x), expected.float())


def test_learned_knots_find_a_kink():
    layer, x = HatLinear(1, 1, 3, learn_knots=True), torch.rand(500, 1)
    assert torch.equal(layer.knots, torch.tensor([[0, 0.5, 1]]))
    optimiser = torch.optim.Adam(layer.parameters(), lr=0.03, betas=(0.9, 0.95))
    for _ in range(400):
        optimiser.zero_grad()
        (layer(x) - (x - 0.8).abs()).square().mean().backward()
        optimiser.step()
    assert_close(layer.knots, torch.tensor([[0, 0.8, 1]]), atol=1e-2, rtol=0)


@pytest.mark.parametrize("offset", [0, 1e4, 1.7e9])
def test_learned_knots_keep_their_order_and_ends(offset):
    layer = HatLinear(50, 1, 40, learn_knots=True).fit_knots(offset + torch.randn(999, 50).double() ** 3)
    ends = layer.knots[:, [0, -1]]
    nn.init.normal_(layer.knot_stretch, std=1000)
    assert (layer.knots.diff() > 0).all()
    assert torch.equal(layer.knots[:, [0, -1]], ends)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("learn_knots", [False, True])
def test_half_precision_leaves_the_knots_alone(dtype, learn_knots):
    layer, x = example(learn_knots=learn_knots), torch.randn(9, 3).to(dtype)
    knots, expected = layer.knots.clone(), layer(x)
    with torch.autocast("cpu", dtype):
        assert torch.equal(layer(x), expected)
    assert torch.equal(layer.to(dtype).knots, knots)
    assert_close(layer(x), expected.to(dtype), atol=5e-3, rtol=1e-2)


@pytest.mark.parametrize("learns", [(False, False), (False, True), (True, False), (True, True)])
@pytest.mark.parametrize("meta", [False, True])
def test_loading_adopts_the_knots(learns, meta):
    layer, x, file = example(learn_knots=learns[0]), torch.randn(9, 3), io.BytesIO()
    torch.save(layer.state_dict(), file)
    file.seek(0)
    other = HatLinear(3, 4, 2, learn_knots=learns[1], device="meta" if meta else None)
    other.load_state_dict(torch.load(file), assign=meta)
    for each in (other, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert torch.equal(each(x), layer(x))
    other(x).sum().backward()


def test_knots_survive_a_cast_checkpoint_and_to_empty():
    layer, other = example(), HatLinear(3, 4, 6, device="meta").to_empty(device="cpu")
    assert_close(other.knots, HatLinear(3, 4, 6).knots)
    other.load_state_dict(
        {k: v.bfloat16() if v.is_floating_point() else v for k, v in layer.state_dict().items()}
    )
    assert torch.equal(other.knots, layer.knots)
    other.load_state_dict(layer.state_dict() | {"knots": layer.knots + 1})
    assert torch.equal(other.knots, layer.knots + 1)


@pytest.mark.parametrize("learn_knots", [False, True])
def test_compile_export_and_fx(learn_knots):
    torch.compiler.reset()
    model = nn.Sequential(
        HatEncoder(1, 3, learn_knots=learn_knots), nn.Flatten(), example(learn_knots=learn_knots)
    )
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager")
    exported = torch.export.export(model, (torch.rand(5, 1),), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    for rows in (5, 9):
        inputs = [x := torch.rand(rows, 1, requires_grad=True), *model.parameters()]
        assert_close(*(torch.autograd.grad(f(x).square().sum(), inputs) for f in (compiled, model)))
        for form in (exported.module(), torch.fx.symbolic_trace(model)):
            assert_close(form(x), model(x))


def test_ensembles_have_their_own_knots():
    layers, x = [example(learn_knots=True) for _ in range(3)], torch.randn(5, 3)
    out = torch.vmap(lambda *state: torch.func.functional_call(layers[0], state, x))(
        *torch.func.stack_module_state(layers)
    )
    assert_close(out, torch.stack([layer(x) for layer in layers]))


def test_memory_does_not_grow_with_batch_times_features():
    layer, x = HatLinear(64, 4, 200), torch.rand(100_000, 64)
    layer(x[:10]).sum().backward()
    tracemalloc.start()
    layer(x).sum().backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 4 * 4 * len(x) < peak < x.nbytes / 2


def test_a_gradient_over_millions_of_ties():
    layer = HatLinear(1, 1, 4)
    layer(torch.zeros(1, 1).expand(2**24 + 2**22, 1)).mean().backward()
    assert layer.weight.grad.sum().item() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("make", [example, lambda: LagLinear(meshing.grid(*[[0, 1]] * 3), 1)])
def test_graphs_refuse_what_the_kernels_would_misread(make):
    layer, x = make(), torch.rand(5, 3)
    with pytest.raises(TypeError, match="export again"):
        torch.export.export(layer, (x,)).module()(x.half())
    with pytest.raises((AssertionError, RuntimeError), match=r"size|shape"):
        torch.export.export(layer, (x,)).module()(x[:, :2])


def test_knots_set_by_assignment_or_in_inference_mode():
    layer = HatLinear(2, 1, 3)
    layer.knots = torch.tensor([1, 2, 4])
    assert torch.equal(layer.knots, torch.tensor([[1.0, 2, 4]] * 2))
    with torch.inference_mode():
        layer.fit_knots(1.7e9 + np.arange(8.0).reshape(4, 2))
    layer(torch.zeros(2)).backward()
    assert layer.weight.grad[:, 0].tolist() == [[1], [1]]


def unsorted():
    layer = example()
    layer.knots[1, 2] = 9
    layer(torch.zeros(3))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: HatLinear(3, 4, 1), ValueError, "n_nodes must be at least 2"),
        (lambda: HatLinear(10**6, 4, 8), ValueError, "in_features must be at most"),
        (lambda: HatEncoder(3, 4, "wrap"), ValueError, "outside must be one of"),
        (lambda: example()(torch.zeros(5, 2)), ValueError, r"shape \[..., 3\]"),
        (lambda: example()(torch.zeros(5, 3).long()), TypeError, "dtype"),
        (lambda: example()(torch.zeros(3, device="meta")), ValueError, "move one of them"),
        (lambda: example(outside="raise")(torch.tensor([0, 0, 9.0])), ValueError, "feature 2 of row 0"),
        (lambda: example().set_knots([0, 1, 1, 2, 3, 4]), ValueError, "1.0 and then 1.0"),
        (lambda: example().set_knots([0, 1]), ValueError, "must have shape"),
        (lambda: example().fit_knots(torch.full((5, 3), torch.nan)), ValueError, "no finite value"),
        (lambda: example().load_state_dict(HatLinear(2, 4, 6).state_dict()), ValueError, "has 3 features"),
        (lambda: HatEncoder(3, 99, max_dense_bytes=999)(torch.zeros(3)), MemoryError, "sparse"),
        (unsorted, ValueError, "strictly increase"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
