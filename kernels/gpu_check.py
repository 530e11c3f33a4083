"""Check every Triton kernel on a GPU, time it beside its peers, and write gpu.md, gpu.json and gpu.png.

python kernels/gpu_check.py [--out docs]              on a GPU; lagtri need not be installed
python kernels/gpu_check.py --rehearse --out FOLDER   the same code, tiny, in Triton's interpreter
"""

import argparse
import faulthandler
import os
import sys
import time
import traceback
from pathlib import Path

START = time.monotonic()
ROOT = Path(__file__).resolve().parent.parent
DEADLINE = 390  # seconds, after which no job starts
faulthandler.dump_traceback_later(475, exit=True)  # even a kernel that hangs ends within eight minutes

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rehearse", action="store_true")
parser.add_argument("--out", type=Path, default=ROOT / "docs")
options = parser.parse_args()
if options.rehearse and options.out == ROOT / "docs":
    parser.error("a rehearsal's times mean nothing: pass --out to keep them out of the docs")
os.environ["TRITON_INTERPRET"] = str(int(options.rehearse))
sys.path.insert(0, str(ROOT))

import gpu_correctness  # noqa: E402
import gpu_report  # noqa: E402
import gpu_speed  # noqa: E402
import torch  # noqa: E402
import triton  # noqa: E402

from lagtri.kernels import triton as backend  # noqa: E402
from lagtri.kernels.ops import devices  # noqa: E402

if options.rehearse:
    devices.backend_for = lambda tensor: backend
elif not torch.cuda.is_available():
    sys.exit("There is no GPU. Pass --rehearse to run this check in Triton's interpreter.")
device = "cpu" if options.rehearse else "cuda"
name = "Triton's interpreter (a rehearsal)" if options.rehearse else torch.cuda.get_device_name()
results = {"machine": f"{name}, torch {torch.__version__}, triton {triton.__version__}", "jobs": []}

# One check vouches for the kernels behind the headline figures, which come before all else.
(first, *checks), later = gpu_correctness.jobs(device)
headline, timings = gpu_speed.jobs(device)
for table, label, job in [first, *headline, *checks, *timings, *later]:
    status, figures = "not run: out of time", {}
    if time.monotonic() - START < DEADLINE:
        torch.manual_seed(0)
        try:
            status, figures = "ok", job() or {}
        except Exception:  # time on a GPU is scarce, so one fault must not hide the others
            status = "FAILED"
            traceback.print_exc()
    print(f"{time.monotonic() - START:4.0f} s  {status}: {label}", figures or "", flush=True)
    results["jobs"].append({"table": table, "label": label, "status": status, "figures": figures})
    gpu_report.write(results, options.out)
gpu_report.write_chart(results, options.out)
sys.exit(any(job["status"] != "ok" for job in results["jobs"]))
