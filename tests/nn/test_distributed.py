"""Two processes under torchrun, beside one on the same global batches. This file is also their script."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

import lagtri
from lagtri import scattered


def adapted():
    model = nn.Sequential(nn.Linear(2, 6), nn.BatchNorm1d(6), nn.Tanh(), nn.Linear(6, 1)).double()
    lagtri.adapt(model, torch.rand(50, 2).double(), rank=3)
    return model


MODELS = {
    "mesh": lambda: lagtri.LagLinear(lagtri.meshing.grid(*[[0, 0.4, 1]] * 2), 1),
    "learned nodes": lambda: lagtri.LagLinear(lagtri.meshing.grid(*[[0, 0.4, 1]] * 2), 1, learn_nodes=True),
    "hats": lambda: lagtri.HatLinear(2, 1, 6),
    "learned knots": lambda: lagtri.HatLinear(2, 1, 6, learn_knots=True),
    "adapter": adapted,
    "raw features": lambda: lagtri.HatLinear(2, 1, 6),
}


def train(name, rank=None):
    torch.manual_seed(0)
    module = MODELS[name]().double()
    model = (
        module if rank is None else DistributedDataParallel(module, broadcast_buffers=name != "raw features")
    )
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.5)
    cycle = lagtri.VCycle(model, optimiser, every=3) if name in ("hats", "adapter") else None
    for x in torch.rand(10, 64, 2).double():
        x = x if rank is None else x.split([24, 40])[rank]
        x = 3 * x - 1 if name == "raw features" else x
        extra = model(x).sum()  # a second forward pass, after which DDP broadcasts the buffers again
        losses = (model(x)[:, 0] - (9 * x).sin().sum(dim=1)).square()
        optimiser.zero_grad()
        ((losses.sum() + extra) / (64 if rank is None else 32)).backward()
        optimiser.step()
        if cycle:
            cycle.step(losses)
    return module.state_dict()


def train_hint():
    torch.manual_seed(0)
    model = scattered.HINT(2, 1, preset="small").double()
    scattered.train(model, partial(scattered.perlin, observed=20, targets=9), 3, batch_size=5)
    return model.state_dict()


def train_all(rank=None):
    return {name: train(name, rank) for name in MODELS} | {"HINT": train_hint()}


def meshes_that_differ(rank):
    model = DistributedDataParallel(lagtri.LagLinear(lagtri.meshing.grid([0, 0.4 + rank / 9, 1]), 1))
    try:
        with torch.no_grad():
            model(torch.rand(5, 1))
    except RuntimeError as error:
        return str(error)


def test_two_ranks_match_one_process(tmp_path):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    command += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", __file__, tmp_path]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    expected = train_all()
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, env=os.environ | loopback)
    assert result.returncode == 0, result.stderr[-3000:]
    (first, _), (second, complaint) = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    assert_close(first, second, rtol=0, atol=0)
    for name, state in expected.items():
        floats = [key for key in state if state[key].is_floating_point()]
        assert_close([first[name][key] for key in floats], [state[key] for key in floats])
    assert (first["adapter"]["3.lag_adapter.hat.knots"].diff().std(dim=1) > 0.01).all()
    assert first["raw features"]["knots"].min() < -0.9
    assert "another mesh" in complaint


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    me = distributed.get_rank()
    torch.save((train_all(me), meshes_that_differ(me)), Path(sys.argv[1], f"{me}.pt"))
    distributed.destroy_process_group()
