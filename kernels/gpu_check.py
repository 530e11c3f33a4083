"""Check every Triton kernel on a GPU, time it beside its peers, and write gpu.md, gpu.json and gpu.png.

python kernels/gpu_check.py [--out docs] [--only REGEX]   on a GPU; lagtri need not be installed
python kernels/gpu_check.py --rehearse --out FOLDER       the same code, tiny, in Triton's interpreter

Compiling takes most of the time, so a pool of processes first runs every job. That settles the checks, and
leaves compiled kernels in the caches. The timings then run again, alone on the GPU.
"""

import argparse
import faulthandler
import multiprocessing
import os
import re
import sys
import time
import traceback
from pathlib import Path

START = time.monotonic()
ROOT = Path(__file__).resolve().parent.parent
POOL_DEADLINE, DEADLINE = 200, 390  # seconds, after which the pool stops, and after which no job starts
MOST_WORKERS = 14  # each holds a CUDA context and its job's tensors

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rehearse", action="store_true")
parser.add_argument("--out", type=Path, default=ROOT / "docs")
parser.add_argument("--only", default="", help="run the jobs whose table or label matches this")
options = parser.parse_args()
if (options.rehearse or options.only) and options.out == ROOT / "docs":
    parser.error("only a whole run on a GPU belongs in the docs: pass --out")
os.environ["TRITON_INTERPRET"] = str(int(options.rehearse))
sys.path.insert(0, str(ROOT))

import gpu_correctness  # noqa: E402
import gpu_report  # noqa: E402
import gpu_speed  # noqa: E402
import torch  # noqa: E402
import triton  # noqa: E402

from tests.support.interpreter import patch_once_a_launch  # noqa: E402

if options.rehearse:
    patch_once_a_launch()

from lagtri.kernels import triton as backend  # noqa: E402
from lagtri.kernels.ops import devices  # noqa: E402

DEVICE = "cpu" if options.rehearse else "cuda"
JOBS = [
    job
    for job in gpu_correctness.jobs(DEVICE) + gpu_speed.jobs(DEVICE)
    if re.search(options.only, f"{job[0]}: {job[1]}")
]


def run(number: int) -> tuple[str, dict[str, float]]:
    """A job's status and figures. Time on a GPU is scarce, so one fault must not hide the others."""
    torch.manual_seed(0)
    try:
        return "ok", JOBS[number][2]() or {}
    except Exception:
        print(f"In {JOBS[number][1]}:", traceback.format_exc(-6), file=sys.stderr, flush=True)
        return "FAILED", {}
    finally:
        torch.cuda.empty_cache()


def passed_in_pool() -> set[int]:
    """The numbers of the jobs that pass. The others run again alone, as they may have lacked memory."""
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    workers = min(os.cpu_count() or 1, MOST_WORKERS)
    with multiprocessing.get_context("spawn").Pool(workers, torch.set_num_threads, [1]) as pool:
        pending = [pool.apply_async(run, [number]) for number in range(len(JOBS))]
        for result in pending:
            result.wait(max(START + POOL_DEADLINE - time.monotonic(), 0))
        return {i for i, result in enumerate(pending) if result.ready() and result.get()[0] == "ok"}


def main() -> bool:
    """Returns whether any job failed."""
    faulthandler.dump_traceback_later(475, exit=True)  # even a kernel that hangs ends within eight minutes
    if options.rehearse:
        devices.backend_for = lambda tensor: backend
    elif not torch.cuda.is_available():
        sys.exit("There is no GPU. Pass --rehearse to run this check in Triton's interpreter.")
    name = "Triton's interpreter (a rehearsal)" if options.rehearse else torch.cuda.get_device_name()
    results = {"machine": f"{name}, torch {torch.__version__}, triton {triton.__version__}", "jobs": []}
    passed = set() if options.rehearse else passed_in_pool()
    for number, (table, label, _) in enumerate(JOBS):
        status, figures = "not run: out of time", {}
        if table == gpu_correctness.CHECKS and number in passed:
            status = "ok"
        elif time.monotonic() - START < DEADLINE:
            status, figures = run(number)
        shown = ", ".join(f"{name} {figure:.4g}" for name, figure in figures.items())
        print(f"{time.monotonic() - START:4.0f} s  {status}: {label}  {shown}", flush=True)
        results["jobs"].append({"table": table, "label": label, "status": status, "figures": figures})
        gpu_report.write(results, options.out)
    gpu_report.write_chart(results, options.out)
    return any(job["status"] != "ok" for job in results["jobs"])


if __name__ == "__main__":
    sys.exit(main())
