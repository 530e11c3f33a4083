from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

import lagtri
from lagtri import scattered
from lagtri.scattered import HINT, NIERT, Tasks, interpolator
from tests.support import dense_hint

SMALL = {"width": 12, "inner": 8, "heads": 2}
MODELS = {
    "NIERT": lambda: NIERT(2, 2, blocks=1, **SMALL),
    "HINT": lambda: HINT(2, 2, blocks=3, least=2, progressive=True, **SMALL),
    "fixed K": lambda: HINT(2, 2, 3, blocks=2, **SMALL),
    "kernel": lambda: HINT(2, 2, kernel=True, stages=2, stage_width=8, least=2, **SMALL),
}


@pytest.fixture(params=MODELS)
def model(request):
    torch.manual_seed(0)
    result = MODELS[request.param]().double()
    for parameter in result.parameters():  # some start at zero
        parameter.data += 0.05 * torch.randn_like(parameter)
    return result


def tasks(count, n, m, device="cpu"):
    return Tasks(*(torch.rand(count, size, 2, dtype=torch.float64, device=device) for size in (n, n, m, m)))


@pytest.mark.parametrize(
    ("neighbors", "n", "counts"), [(None, 20, [20, 10, 10]), (4, 300, [4, 4, 4]), (16, 24, [16, 8, 8])]
)
def test_hint_equals_the_dense_masked_form(neighbors, n, counts, device):
    model, batch = HINT(2, 2, neighbors, blocks=3, **SMALL).to(device).double(), tasks(2, n, 7, device)
    out, auxiliary = dense_hint.hint(model, *batch[:3], counts)
    assert_close(model(*batch[:3]), out)
    losses = model(*batch), (out - batch.y_target).square().mean() + 0.1 * auxiliary
    assert_close(*([loss, *torch.autograd.grad(loss, model.parameters())] for loss in losses))


def test_niert_equals_the_dense_masked_form():
    model, (x, y, targets, aims) = NIERT(2, 2, **SMALL).double(), tasks(2, 9, 5)
    observed, _, out = dense_hint.block_outputs(model.block, x, y, targets, 9)
    assert_close(model(x, y, targets), out)
    assert_close(model(x, y, targets, aims), torch.cat([observed - y, out - aims], dim=1).square().mean())
    assert len(model.block.layers) == 8


@pytest.mark.parametrize(
    ("options", "n", "counts"),
    [
        ({"preset": "mathit", "width": 8}, 12, [12, 8]),
        ({"preset": "ptv"}, 512, [128, 64, 64, 64]),
        ({"preset": "tfrd-hsink"}, 32, [16, 8, 8, 8]),
        ({"progressive": True}, 64, [64, 32, 16, 8]),
        ({"neighbors": 32}, 10**5, [32, 16, 16, 16]),
    ],
)
def test_neighbourhoods_shrink(options, n, counts):
    assert HINT(2, 1, **options).neighbour_counts(n) == counts


def test_tasks_of_different_sizes_batch_together(model):
    singles = [tasks(1, n, m) for n, m in ((1, 4), (17, 2), (6, 9))]
    batch = Tasks.of([[part[0] for part in single] for single in singles])
    shuffled = torch.randperm(17)
    out = model(batch.x_obs[:, shuffled], batch.y_obs[:, shuffled], batch.x_target)
    for result, single in zip(out, singles, strict=True):
        assert_close(result[: single.x_target.shape[1]], model(*single[:3])[0], atol=1e-5, rtol=1e-5)
        assert result[single.x_target.shape[1] :].isnan().all()
    assert_close(loss := model(*batch), sum(model(*single) for single in singles) / 3, atol=1e-5, rtol=1e-5)
    assert all(grad.isfinite().all() for grad in torch.autograd.grad(loss, model.parameters()))


def test_chunks_change_nothing(model, monkeypatch):
    batch, results = tasks(2, 9, 600), []
    for _ in range(2):
        results.append([model(*batch[:3]), *torch.autograd.grad(model(*batch), model.parameters())])
        monkeypatch.setattr(interpolator, "_CHUNK_TOKENS", 1)
        monkeypatch.setattr(interpolator, "_KEPT_TOKENS", 1)
    assert_close(*results, atol=1e-5, rtol=1e-5)


def test_units_travel_with_the_saved_model(model, tmp_path):
    batch = tasks(3, 9, 5)
    shifted = Tasks(
        *(
            part * scale + offset
            for part, scale, offset in zip(batch, (100, 0.01) * 2, (5e6, 300) * 2, strict=True)
        )
    )
    expected = model.fit_units(batch)(*batch[:3]) * 0.01 + 300
    model.fit_units(shifted).float().save(tmp_path / "model")
    assert_close(lagtri.load(tmp_path / "model")(*shifted[:3]), expected, atol=1e-4, rtol=0)


def test_predict_merges_repeats_and_drops_what_is_not_finite(model):
    x, y, targets = (part[0].numpy() for part in tasks(1, 9, 5000)[:3])
    expected = model(*(torch.tensor(part)[None] for part in (x, y, targets)))[0].detach().numpy()
    targets[3], expected[3] = np.inf, np.nan
    with (
        pytest.warns(UserWarning, match="left out 1 of 19"),
        pytest.warns(UserWarning, match="18 observed points at 9"),
    ):
        result = model.predict(np.vstack([x, x, [0, np.nan]]), np.vstack([y + 1, y - 1, [0, 0]]), targets)
    assert_close(result, expected, equal_nan=True, atol=1e-5, rtol=1e-5)
    assert model.predict(x, y, targets[:0]).shape == (0, 2)


def test_the_kernel_block_interpolates_repeats_and_constants():
    model, (x, *_) = HINT(2, 1, kernel=True), tasks(2, 30, 1)
    x, y = (
        x.repeat(1, 2, 1),
        torch.stack([(3 * x[0]).sin().sum(dim=1), x[1, :, 0] * 0 + 7]).repeat(1, 2)[..., None],
    )
    assert_close(model(x, y, x), y, atol=0.02, rtol=0)


@pytest.mark.parametrize(("frequency", "noise"), [(25, 0), (3, 0.1)])
def test_the_kernel_block_follows_fields_that_are_rough_or_noisy(frequency, noise):
    torch.manual_seed(0)
    x, targets = torch.rand(2, 1, 400, 2, dtype=torch.float64) * 2 - 1
    y, truth = ((frequency * points[..., :1]).sin() * points[..., 1:].cos() for points in (x, targets))
    fit = HINT(2, 1, kernel=True)(x, y + noise * torch.randn_like(y), targets)
    assert (fit - truth).square().mean() < (0.4 * noise**2 or 0.1 * truth.var())


def test_large_weights_do_not_run_away_through_the_stages():
    torch.manual_seed(0)
    model, (x, y, targets, _) = HINT(2, 2, kernel=True, stages=8, stage_width=16), tasks(4, 20, 5)
    for parameter in model.kernel.stages.parameters():
        parameter.data = 0.3 * torch.randn_like(parameter)
    assert model(x, y, targets).abs().max() < 1e4


def test_other_precisions(model, tmp_path):
    batch = tasks(2, 9, 5)
    model.save(tmp_path / "model")
    assert_close(lagtri.load(tmp_path / "model")(*batch[:3]), model(*batch[:3]))
    assert model.bfloat16()(*batch[:3]).isfinite().all()


def test_a_stored_model_still_loads():
    model = lagtri.load(Path(__file__).with_name("format_1.lagtri"))
    assert model.predict([[0, 0], [0.5, 0.1], [-0.3, 0.6]], [0.1, 0.2, -0.1], [[0.2, 0.4]])[
        0
    ] == pytest.approx(0.06621, abs=1e-4)


def test_autocast_and_slopes(model):
    batch = Tasks(*(part.float() for part in tasks(2, 9, 5)))
    model.float()
    for dtype in (torch.float16, torch.bfloat16):
        with torch.autocast("cpu", dtype):
            assert model(*batch).isfinite()
            assert model(batch.x_obs, batch.y_obs * 0 + 7, batch.x_target).isfinite().all()
    model.double()
    x, y, targets = (part.double() for part in batch[:3])
    assert torch.autograd.gradcheck(
        partial(model, x), (y.requires_grad_(), targets.requires_grad_()), eps=1e-5, atol=1e-3, fast_mode=True
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m(*(part[0] for part in tasks(1, 3, 3)[:3])), "use predict"),
        (
            lambda m: m(torch.zeros(2, 0, 2), torch.zeros(2, 0, 2), torch.zeros(2, 1, 2)),
            "task 0 has no finite",
        ),
        (
            lambda m: m(torch.zeros(1, 3, 2), torch.zeros(1, 4, 2), torch.zeros(1, 1, 2)),
            "3 points, but y_obs has 4",
        ),
        (lambda m: m.predict(np.zeros((3, 2)), np.zeros(3), np.zeros((3, 2))), "must have shapes"),
        (lambda m: m(*tasks(1, 5000, 1)), "neighbors=32"),
        (lambda m: Tasks.of([[np.zeros(3), np.zeros(2), [0], [0]]]), "task 0 needs shapes"),
        (lambda m: tasks(2, 3, 2).errors(torch.zeros(2, 2, 1)), "y_target must have shape"),
        (lambda m: HINT(2, 1, width=30), "no multiple"),
        (lambda m: scattered.train(m, scattered.d10, 1), "10 inputs"),
    ],
)
def test_bad_input_is_named(call, message):
    model: nn.Module = MODELS["kernel"]()
    with pytest.raises(ValueError, match=message):
        call(model)


@pytest.mark.parametrize(
    "make", [*MODELS.values(), lambda: HINT(2, 2, kernel=True, blocks=1)], ids=[*MODELS, "bare"]
)
def test_an_untrained_model_does_not_predict_in_silence(make, tmp_path):
    batch = tasks(2, 9, 4)
    make().double().save(tmp_path / "model")
    model = lagtri.load(tmp_path / "model")
    with pytest.raises(ValueError, match="is not trained"):
        model.predict(*(part[0] for part in batch[:3]))
    with pytest.warns(UserWarning, match="is not trained"), torch.no_grad():
        model(*batch[:3])
    model(*batch[:3]).square().sum().backward()
    torch.optim.SGD(model.parameters(), lr=1e-3).step()
    assert model.predict(*(part[0] for part in batch[:3])).shape == (4, 2)
