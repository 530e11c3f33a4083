import ast
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = [
    ["_builtins", "_columns", "_compiler", "_files", "_jit", "_model_file", "_progress"],
    ["meshing", "tables"],
    ["kernels", "datasets"],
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
            yield from (f"{module}.{alias.name}".split(".")[1] for alias in node.names)


def test_imports_run_one_way():
    for path in (ROOT / "lagtri").rglob("*.py"):
        own = LEVELS[path.relative_to(ROOT).parts[1].removesuffix(".py")]
        assert [name for name in imported_parts(path) if LEVELS[name] > own] == [], path
