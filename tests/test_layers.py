import ast
import os
import subprocess
import sys
from importlib.util import find_spec, resolve_name
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = [
    [
        "_builtins",
        "_columns",
        "_compiler",
        "_dates",
        "_display",
        "_exports",
        "_files",
        "_inputs",
        "_interrupts",
        "_jit",
        "_kernel_cache",
        "_model_file",
        "_progress",
        "_rows",
        "_warn",
    ],
    ["kernels", "tables"],
    ["meshing"],
    ["elements", "datasets"],
    ["meshing.files"],
    ["nn"],
    ["interpolation", "_griddata", "regression", "scattered"],
    ["viz", "_load"],
    ["commands"],
    ["cli", "__init__"],
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names}


def imported_parts(path):
    package = ".".join(path.parent.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}".split(".")[1:] for alias in node.names)


def level_of(parts):
    return LEVELS.get(".".join(parts[:2]), LEVELS[parts[0]])


def test_imports_run_one_way():
    for path in (ROOT / "lagtri").rglob("*.py"):
        parts = path.relative_to(ROOT).with_suffix("").parts[1:]
        own = level_of(
            ("meshing", "files") if parts == ("meshing", "__init__") else parts
        )  # it names their calls
        assert [name for name in imported_parts(path) if level_of(name) > own] == [], path


def test_what_the_gpu_check_imports_parses_as_python_3_12():
    script = "import sys, gpu_correctness, gpu_speed, gpu_report; print(*sys.modules)"
    path = os.pathsep.join([str(ROOT), str(ROOT / "kernels")])
    loaded = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": path})
    names = {name for name in loaded.decode().split() if name.startswith("lagtri.")}
    assert "lagtri.nn.linear" in names
    assert not {"pandas", "rich", "safetensors", "shapely", "sklearn", "trimesh"} & set(
        loaded.decode().split()
    )
    files = []
    while names:  # Python 3.12 also imports at once what `__lazy_modules__` lists
        files.append(find_spec(names.pop()).origin)
        for node in ast.parse(Path(files[-1]).read_text(encoding="utf-8")).body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__lazy_modules__":
                names |= {name for name in ast.literal_eval(node.value) if name.startswith("lagtri.")}
                assert {name.split(".")[0] for name in ast.literal_eval(node.value)} <= {"lagtri", "scipy"}
    # An unquoted forward reference shows as an undefined name.
    check = ["-m", "ruff", "check", "--isolated", "--target-version", "py312", "--select", "F821"]
    result = subprocess.run([sys.executable, *check, *files], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
