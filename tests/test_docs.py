import os
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_code_runs(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    plt.close("all")


@pytest.mark.parametrize("recipe", sorted((ROOT / "meshing").glob("recipe_*.py")), ids=lambda path: path.stem)
def test_recipes_write_their_picture(recipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(recipe))
    plt.close("all")
    assert plt.imread(recipe.stem.removeprefix("recipe_") + ".png").std() > 0.05


def test_the_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", 4)
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 4
    assert [output for output in outputs if output.get("name") == "stderr"] == []


@pytest.mark.parametrize("number", [1, 2, 3, 6, 8])  # the others take ten seconds or more
def test_figure_scripts_write_their_picture(number, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "viz")
    with plt.rc_context():
        monkeypatch.setattr("page.FOLDER", tmp_path)
        runpy.run_path(str(ROOT / f"viz/figure_{number}.py"))
    assert plt.imread(tmp_path / f"figure_{number}.png").std() > 0.05


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/make_api.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"]()
