"""Checks on a mock device, for test_devices.py. Registering one changes torch for the whole process."""

import copy
import gc
import io
import sys
import weakref
from functools import partial

import torch
from mock_device import DEV, NO64, OPS, SYNC
from torch import nn
from torch.testing import assert_close

import lagtri
from lagtri import scattered
from lagtri.kernels.ops import hosts

MESH = lagtri.meshing.grid(*[[0, 0.4, 1]] * 2)
MODULES = {
    "LagLinear": partial(lagtri.LagLinear, MESH, 2),
    "learned nodes": partial(lagtri.LagLinear, MESH, 2, learn_nodes=True),
    "LagEncoder": partial(lagtri.LagEncoder, MESH),
    "HatLinear": partial(lagtri.HatLinear, 2, 2, 5),
    "learned knots": partial(lagtri.HatLinear, 2, 2, 5, learn_knots=True),
    "HatEncoder": partial(lagtri.HatEncoder, 2, 5),
    "close knots": lambda: lagtri.HatLinear(2, 2, 3).set_knots([0, 1 - 1e-9, 1]),
    "LagAdapter": partial(lagtri.LagAdapter, 2, 2, 2),
}


def results(module, *inputs):
    inputs = [x.clone().requires_grad_() for x in inputs]
    out = module(*inputs)
    assert out.device == inputs[0].device
    parameters = list(module.parameters()) if isinstance(module, nn.Module) else []
    grads = torch.autograd.grad(out.square().sum(), [*inputs, *parameters], materialize_grads=True)
    return [each.detach().cpu() for each in (out, *grads)]


def like_mps():
    NO64[0] = True
    x = 1.3 * torch.rand(40, 2)
    for name, make in MODULES.items():
        module = make()
        there = copy.deepcopy(module).to(DEV)
        expected = results(module, x)
        assert_close(results(there, x.to(DEV)), expected, msg=name)
        state = {key: value.cpu() for key, value in there.state_dict().items()}
        torch.save(state, io.BytesIO())
        (fresh := make().to(DEV)).load_state_dict(there.state_dict())
        assert_close(results(fresh, x.to(DEV)), expected, msg=name)
        assert_close(results(there.cpu(), x), expected, msg=name)

    values = torch.rand(9, 3)
    for call in (partial(lagtri.interpolate, MESH), partial(lagtri.griddata, MESH.points, fill_value=0)):
        assert_close(results(call, values.to(DEV), x.to(DEV)), results(call, values, x))
    assert lagtri.interpolate(MESH, values.to(DEV), x.double().numpy()).device == DEV

    model, tasks = scattered.HINT(2, 1, kernel=True), scattered.perlin(2, 0, observed=9, targets=4)
    tasks = [part.float() for part in tasks]
    expected = results(model, *tasks)
    assert_close(results(model.to(DEV), *(part.to(DEV) for part in tasks)), expected)

    nodes, hats = MODULES["learned nodes"]().to(DEV), MODULES["HatLinear"]().to(DEV)
    optimiser = torch.optim.SGD(
        [*nodes.parameters(), *hats.parameters()], lr=0.1, momentum=0.5, foreach=False
    )
    cycle = lagtri.VCycle(hats, optimiser, every=2)
    for _ in range(3):
        losses = (nodes(x.to(DEV)) + hats(x.to(DEV))).square().sum(dim=1)
        (losses.mean() + nodes.distortion()).backward()
        optimiser.step()
        cycle.step(losses)
    assert (nodes.mesh.points != MESH.points).any()
    lagtri.LagAdapter(2, 2, 2).to(DEV).fit_pca(x.to(DEV))


def like_cuda():
    hosts._WITH_KERNELS += (DEV.type,)
    x = torch.rand(40, 2).to(DEV)
    layer = MODULES["HatLinear"]().set_knots([0, 0.2, 0.5, 0.7, 1]).to(DEV)
    cycle = lagtri.VCycle(layer)
    for _ in range(3):
        SYNC.clear()
        cycle.step(layer(x).square().sum(dim=1))
    assert not SYNC, SYNC

    state = {key: value.to(DEV) for key, value in MODULES["LagLinear"]().state_dict().items()}
    (layer := MODULES["learned nodes"]()).load_state_dict(state, assign=True)
    assert {parameter.device for parameter in layer.parameters()} == {DEV}
    locator = weakref.ref(layer._geometry.search.locator)
    assert locator().device == DEV
    layer.cpu()
    gc.collect()
    assert locator() is None

    OPS.clear()
    scattered.HINT(2, 1, 4, preset="small").to(DEV)(x[None], x[None, :, :1], x[None])
    assert OPS["topk"]
    assert not any("cdist" in name for name in OPS)


if __name__ == "__main__":
    torch.manual_seed(0)
    globals()[sys.argv[1]]()
