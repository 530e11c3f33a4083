"""Time each public function, module and command on a small input, a large one, and ten times that.

python experiments/everything.py [WORD ...]     only the cases with one of these in their name

Each case runs in a process of its own, after a first call that compiles. Inputs are clustered and lie far
from the origin, unlike those of the other benchmarks.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "kernels"))

import matplotlib
from calls import CASES, command
from timing import best_time, print_row


def measure(name: str) -> None:
    small, large, setup = CASES[name]
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        setup(small)()
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        # A virtual machine is several times slower on memory that it touches for the first time.
        seconds = [best_time(setup(size), 2, 7) for size in (small, large, 10 * large)]
    own, child = (
        resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    times = (f"{1e3 * each:,.{0 if each > 0.01 else 2}f}" for each in seconds)
    peak = (child or own - before) / 1e6
    print_row(name, f"{small:,}; {large:,}", *times, f"{seconds[2] / seconds[1]:.1f}", f"{peak:.2f}")


if __name__ == "__main__":
    matplotlib.use("Agg")
    print_row(
        "Call, and what is counted",
        "Small; large",
        "Small",
        "Large",
        "10 x large",
        "Growth",
        "Peak GB",
        header=True,
    )
    for name in CASES:
        if any(word in name for word in sys.argv[1:] or [""]):
            (process := multiprocessing.get_context("fork").Process(target=measure, args=(name,))).start()
            process.join()
    print(f"\n`lagtri --help`: {best_time(command('--help')):.2f} s")
