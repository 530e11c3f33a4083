"""Write the page and the chart from the results of gpu_check.py.

python kernels/gpu_report.py docs/gpu.json    the chart again, as when the GPU's machine has no matplotlib
"""

import io
import json
import sys
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path

from timing import print_row

COLORS = [
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#999999",
    "#56b4e9",
    "#d55e00",
    "#000000",
    "#f0e442",
]  # Okabe-Ito


def tables_of(results: dict) -> dict[str, list[dict]]:
    tables: dict[str, list[dict]] = {}
    for job in results["jobs"]:
        tables.setdefault(job["table"], []).append(job)
    return tables


def columns_of(jobs: list[dict]) -> list[str]:
    return list(dict.fromkeys(name for job in jobs for name in job["figures"]))


def page(results: dict) -> str:
    with redirect_stdout(io.StringIO()) as text:
        print(f"# GPU measurements\n\n`python kernels/gpu_check.py` on {results['machine']}.\n")
        print("Figures are medians of calls that are waited for. Cases are a mesh, then queries x channels,")
        print(
            "in float32 unless stated. The plain PyTorch forms include lagtri's search.\n\n![Chart](gpu.png)"
        )
        for title, jobs in tables_of(results).items():
            print(f"\n## {title}")
            columns = columns_of(jobs)
            print_row("Case", *columns, "Status", header=True)
            for job in jobs:
                cells = (
                    f"{job['figures'][name]:,.4g}" if name in job["figures"] else "-" for name in columns
                )
                print_row(job["label"], *cells, job["status"])
    return text.getvalue()


def draw(results: dict, path: Path) -> None:
    """A panel for each table that sets lagtri beside a peer."""
    from matplotlib.figure import Figure

    tables = {title: jobs for title, jobs in tables_of(results).items() if "lagtri" in columns_of(jobs)}
    heights = [len(jobs) + 1 for jobs in tables.values()] or [1]
    figure = Figure((10, 1 + 0.55 * sum(heights)), layout="constrained")
    figure.suptitle(results["machine"])
    peers = columns_of([job for jobs in tables.values() for job in jobs])
    panels = figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    for ax, (title, jobs) in zip(panels, tables.items(), strict=False):
        for slot, name in enumerate(columns := columns_of(jobs)):
            rows = [i for i, job in enumerate(jobs) if name in job["figures"]]
            places = [row + (slot + 0.5) * 0.8 / len(columns) - 0.4 for row in rows]
            values = [jobs[row]["figures"][name] for row in rows]
            color = COLORS[peers.index(name) % len(COLORS)]
            ax.bar_label(
                ax.barh(places, values, 0.8 / len(columns), color=color, label=name), fmt=" %.3g", size=8
            )
        ax.set_yticks(range(len(jobs)), [job["label"] for job in jobs])
        ax.set(
            xlabel=title,
            xscale="linear" if "%" in title else "log",
            ylim=(len(jobs) - 0.5, -0.5),
            xmargin=0.15,
        )
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    figure.savefig(path, dpi=110)


def write(results: dict, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "gpu.json").write_text(json.dumps(results, indent=1))
    (folder / "gpu.md").write_text(page(results))


def write_chart(results: dict, folder: Path) -> None:
    if find_spec("matplotlib"):
        draw(results, folder / "gpu.png")
    else:
        print(
            f"For the chart, run this where matplotlib is: python kernels/gpu_report.py {folder / 'gpu.json'}"
        )


if __name__ == "__main__":
    source = Path(sys.argv[1])
    write_chart(json.loads(source.read_text()), source.parent)
