"""Ctrl-C, threads, the kernels' cache and Numba's settings."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl

import lagtri
from lagtri._interrupts import stoppable
from lagtri._warn import warn
from lagtri.regression import fitting

GRID = "import lagtri; print(lagtri.meshing.grid([0, 1, 3]).volumes.sum())"


def run(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    return result.stdout + result.stderr


@pytest.fixture
def interrupt():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, before)


def jobs():
    return [thread for thread in threading.enumerate() if thread.name == "lagtri-job"]


def test_ctrl_c_frees_the_caller_and_ends_the_job_after_its_step(interrupt):
    step, later_steps = threading.Lock(), []

    @stoppable
    def job():
        interrupt()
        step.acquire()  # stands for a kernel: no exception reaches it
        later_steps.append(1)

    with step, pytest.raises(KeyboardInterrupt):
        job()
    for thread in jobs():
        thread.join()
    assert later_steps == []


def test_ctrl_c_ends_a_triangulation_that_would_fill_the_memory(interrupt):
    rng, depths = np.random.default_rng(0), np.linspace(0, 1, 10_000)[:, None]
    boreholes = np.vstack([[*rng.random(2), 0] + depths * [*rng.normal(0, 0.2, 2), 1] for _ in range(20)])
    lagtri.meshing.delaunay(rng.random((6000, 3)))
    threading.Timer(1, interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        lagtri.meshing.delaunay(boreholes)
    for thread in jobs():
        thread.join(20)
    assert jobs() == []


def test_a_jobs_warnings_and_errors_are_its_callers():
    @stoppable
    def job():
        warn("careful")
        raise KeyError("gone")

    with warnings.catch_warnings(record=True, action="always") as said, pytest.raises(KeyError, match="gone"):
        job()
    assert [(str(each.message), each.filename) for each in said] == [("careful", __file__)]


def test_a_job_within_a_lazy_import(tmp_path):
    (tmp_path / "plate.py").write_text(
        "import lagtri\nmesh = lagtri.meshing.delaunay([[0, 0], [1, 0], [0, 1]])"
    )
    assert run("lazy import plate; print(plate.mesh.n_cells)", PYTHONPATH=str(tmp_path)) == "1\n"


def test_fits_that_overlap_leave_blas_its_threads(monkeypatch):
    solve, entered, left = fitting._fit, [threading.Event() for _ in range(2)], threading.Event()

    def in_turn(*args):
        is_second = entered[0].is_set()
        entered[is_second].set()
        (left if is_second else entered[1]).wait(60)
        return solve(*args)

    def counts():
        return [each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"]

    x = np.random.default_rng(0).random((50, 1))
    lagtri.LagRegressor().fit(x, x[:, 0])
    monkeypatch.setattr(fitting, "_fit", in_turn)
    before = counts()
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(lagtri.LagRegressor().fit, x, x[:, 0])
        entered[0].wait(60)
        second = pool.submit(lagtri.LagRegressor().fit, x, x[:, 0])
        first.result()
        left.set()
        second.result()
    assert counts() == before


def test_a_damaged_or_stale_cache_is_compiled_again(tmp_path):
    shutil.copytree(
        Path(lagtri.__file__).parent, tmp_path / "lagtri", ignore=shutil.ignore_patterns("__pycache__")
    )
    (tmp_path / "lagtri/meshing/constant.py").write_text("ONE = 1")
    (tmp_path / "lagtri/meshing/user.py").write_text(
        "from .._jit import kernel\nfrom .constant import ONE\n@kernel\ndef add(x):\n    return x + ONE"
    )
    code = "from lagtri.meshing.user import add; print(add(1), sum(add.stats.cache_hits.values()))"
    settings = {
        "PYTHONPATH": str(tmp_path),
        "PYTHONSAFEPATH": "1",
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
    }
    assert [run(code, **settings) for _ in range(2)] == ["2 0\n", "2 1\n"]
    (entry,) = (path for path in (tmp_path / "cache").rglob("*") if path.is_file())
    whole = entry.read_bytes()
    for damaged in (b"", whole[:1000] + bytes(512) + whole[1512:]):
        entry.write_bytes(damaged)
        assert run(code, **settings) == "2 0\n"
    (tmp_path / "lagtri/meshing/constant.py").write_text("ONE = 20")
    assert [run(code, **settings) for _ in range(2)] == ["21 0\n", "21 1\n"]
    assert list(entry.parent.iterdir()) == [entry]


def test_disabling_the_jit_is_named():
    assert "unset NUMBA_DISABLE_JIT" in run(GRID, NUMBA_DISABLE_JIT="1").splitlines()[-1]


ON_ANOTHER_NUMBA = """
import sys, numba, numpy as np, torch
numba.__version__ = "0.999.0"
import lagtri

rng = np.random.default_rng(0)
mesh = lagtri.meshing.delaunay(rng.random((30, 2)))
x = torch.rand(40, 2, dtype=torch.float64, requires_grad=True)
lagtri.interpolate(mesh, torch.tensor(mesh.points), 0.4 + x / 5)[:, 0].sum().backward()
assert np.allclose(x.grad, [0.2, 0])
layer = lagtri.HatLinear(2, 1, 5).double()
layer.weight.data = layer.knots[..., None].clone()
layer(x).sum().backward()
assert np.allclose(x.grad, [1.2, 1]) and np.isclose(layer.weight.grad.sum(), 80)
print("lagtri._compiler" in sys.modules)
"""


def test_a_numba_that_was_not_tested_gets_its_stock_pipeline(tmp_path):
    assert run(ON_ANOTHER_NUMBA, NUMBA_CACHE_DIR=str(tmp_path)) == "False\n"
