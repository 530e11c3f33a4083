"""The processes, threads and installs that the layer has to work in."""

import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.testing import assert_close
from torch.utils.data import DataLoader

import lagtri
from lagtri.kernels.cpu import threads
from tests.support import meshes

MESH = meshes.figure_2()
MANY = 200_000  # queries that are shared out among threads


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore:This DataLoader will create")
def test_forked_workers_after_the_threads_have_run():
    layer, batches = lagtri.LagLinear(MESH, 2).requires_grad_(False), torch.rand(2, MANY, 2)
    expected = layer(batches)
    options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 120}
    assert_close(torch.stack(list(DataLoader(batches, None, collate_fn=layer, **options))), expected)


def test_python_threads_share_a_mesh_from_its_first_use():
    mesh, values, batches = meshes.figure_2(), torch.randn(8, 2, requires_grad=True), torch.rand(6, MANY, 2)

    def step(x):
        out = lagtri.interpolate(mesh, values, x)
        return out, *torch.autograd.grad(out.sum(), values)

    with ThreadPoolExecutor(6) as pool:
        assert_close(list(pool.map(step, batches)), list(map(step, batches)), rtol=0, atol=0)


@pytest.mark.parametrize("count", [1, 2])
def test_the_thread_count_is_obeyed_and_left_alone(count, monkeypatch):
    asked, run_tasks, before = [], threads.run_tasks, torch.get_num_threads()
    monkeypatch.setattr(threads, "run_tasks", lambda *args: (asked.append(args[2]), run_tasks(*args)))
    torch.set_num_threads(count)
    try:
        lagtri.LagLinear(MESH, 2)(torch.rand(MANY, 2)).sum().backward()
        assert max(asked, default=1) == count == torch.get_num_threads()
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize(("outside", "trains"), [("nearest", False), ("raise", False), ("nearest", True)])
def test_memory_is_the_output_and_for_gradients_the_pairs(outside, trains):
    layer = lagtri.LagLinear(MESH, 32, outside).requires_grad_(trains)
    x = (torch.rand(MANY, 5) / 4 + 1)[:, 1:3]

    def step():
        out = layer(x)
        return out.sum().backward() if trains else None

    step()
    with torch.profiler.profile(
        profile_memory=True
    ) as profile:  # sees torch's memory, and tracemalloc NumPy's
        tracemalloc.start()
        step()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    peak += sum(max(event.self_cpu_memory_usage, 0) for event in profile.events())
    assert 32 * 4 <= peak / MANY < 32 * 4 + 32 * trains + 4


def test_an_interrupt_waits_for_the_running_kernels():
    started, running = threading.Event(), set()

    def task(ticket):
        if threading.current_thread() is caller:
            started.wait(10)
            raise KeyboardInterrupt
        running.add(ticket)
        started.set()
        time.sleep(0.1)
        running.remove(ticket)

    caller = threading.current_thread()
    with pytest.raises(KeyboardInterrupt):
        threads.run_tasks(task, 1000, 2)
    assert started.is_set()
    assert not running


WITHOUT = """
import sys
for name in "triton shapely trimesh vtkmodules netCDF4 matplotlib pandas sklearn typer safetensors".split():
    sys.modules[name] = None
import numba.core.caching, torch

def refuse(self):
    raise PermissionError("read-only file system")

numba.core.caching._CacheLocator.ensure_cache_path = refuse
import lagtri

layer = lagtri.LagLinear(lagtri.Mesh([0.0, 1], [[0, 1]]), 1)
layer(torch.tensor([0.25])).backward()
print(layer.weight.grad.flatten().tolist())
"""


def test_works_without_triton_and_without_a_writable_folder():
    result = subprocess.run([sys.executable, "-c", WITHOUT], capture_output=True, text=True)
    assert result.stdout == "[0.75, 0.25]\n", result.stderr


COMPILED_FIRST = """
import torch, lagtri

mesh, interpolate = lagtri.meshing.grid([0.0, 1]), lagtri.interpolate
compiled = torch.compile(lambda v, x: interpolate(mesh, v, x), fullgraph=True, backend="eager")
print(compiled(torch.tensor([0.0, 4]), torch.tensor([[0.25]])).item())
"""


def test_a_first_call_under_compile_meets_no_lazy_import():
    result = subprocess.run([sys.executable, "-c", COMPILED_FIRST], capture_output=True, text=True)
    assert result.stdout == "1.0\n", result.stderr


@pytest.mark.parametrize(
    ("code", "unneeded"),
    [
        ("import lagtri.cli", "numpy numba pandas"),
        ("import lagtri; lagtri.meshing.read, lagtri.griddata", "torch trimesh shapely vtkmodules netCDF4"),
        ("import lagtri; lagtri.viz.plot_mesh, lagtri.load", "torch sklearn matplotlib.pyplot"),
        ("import lagtri; lagtri.LagRegressor", "torch matplotlib"),
    ],
)
def test_libraries_load_only_when_needed(code, unneeded):
    script = f"{code}; import sys; print(set({unneeded.split()}) & set(sys.modules))"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "set()\n", result.stderr
