"""Draw every figure, into docs/figures or the folder that LAGTRI_FIGURES names."""

import runpy
import time
from pathlib import Path

import matplotlib

matplotlib.use("Agg")
for script in sorted(
    Path(__file__).parent.glob("[fg]*.py"), key=lambda path: (path.stem[0], len(path.stem), path)
):
    start = time.perf_counter()
    runpy.run_path(str(script))
    print(f"{script.name}: {time.perf_counter() - start:.1f} s", flush=True)
