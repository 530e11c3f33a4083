"""The `lagtri` command. Libraries load inside the commands, so that help comes at once."""

import csv
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer(
    help="Make meshes, and fit and draw data on them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_MIN_ROWS = 10

Out = Annotated[Path | None, typer.Option(help="Save the model here; lagtri.load reads it.", dir_okay=False)]
Plot = Annotated[Path | None, typer.Option(help="Draw the result here (.png, .svg, .pdf).", dir_okay=False)]
Nodes = Annotated[int | None, typer.Option(help="Nodes of the mesh. By default it follows from the rows.")]
Decimal = Annotated[str | None, typer.Option(help="'.' or ',', where the numbers leave it open.")]


@app.command()
def fit(
    data: Annotated[Path, typer.Argument(help="CSV or TSV with a header; may be .gz, .bz2 or .xz.")],
    x: Annotated[str, typer.Option(help="The 1 to 6 input columns, with commas between them.")],
    y: Annotated[str, typer.Option(help="The column to predict.")],
    out: Out = None,
    plot: Plot = None,
    nodes: Nodes = None,
    decimal: Decimal = None,
    seed: Annotated[int, typer.Option(help="Chooses the held-out rows.", min=0)] = 0,
) -> None:
    """Fit one column of a table from others, and print the error on held-out rows.

    The error is that of a fit to a random 80% of the rows. The saved and drawn model is fitted to all.
    """
    with _plain_messages():
        import numpy as np

        from .meshing.duplicates import number_rows

        _check_outputs(data, out, plot)
        complete = _complete_rows(data, [*_input_names(x), y], decimal)
        # Copies of a row stay together, or the error would be measured on rows that the fit has seen.
        number, distinct = number_rows(complete.to_numpy())
        if len(distinct) < _MIN_ROWS:
            raise ValueError(
                f"{data} has {len(distinct)} different complete rows, but a fit needs {_MIN_ROWS}"
            )
        held_out = np.random.default_rng(seed).permutation(len(distinct))[number] < len(distinct) // 5
        _fit_and_report(complete, held_out, nodes, out, plot)


@app.command()
def mesh(
    source: Annotated[
        Path, typer.Argument(help="A table of points, a GeoJSON or WKT polygon, or a mesh file.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="Save the mesh here (.vtu, .msh, .ply, ...).", dir_okay=False)
    ] = None,
    plot: Plot = None,
    x: Annotated[
        str | None, typer.Option(help="A table's coordinate columns, with commas between them.")
    ] = None,
    nodes: Annotated[
        int | None, typer.Option(help="Nodes for a table, a polygon or a closed surface.")
    ] = None,
    refine: Annotated[int, typer.Option(help="Then halve every edge this many times.", min=0)] = 0,
    decimal: Decimal = None,
) -> None:
    """Make or convert a mesh, and print its size and quality.

    A table gives the Delaunay mesh of its points or, with --nodes, a multiscale mesh that follows them.
    """
    with _plain_messages():
        from . import meshing
        from .meshing.files import formats
        from .meshing.inputs import check_cell_count

        _check_outputs(source, out, plot)
        if out:
            formats.ending_of(out)
        ending, points = source.suffix.lower(), None
        others = formats.POLYGON + formats.MESH
        if x is None and ending not in others:
            raise ValueError(
                f"if {source} is a table, name its coordinate columns with --x; "
                f"polygons and meshes must end in {', '.join(others)}"
            )
        if x is not None and ending in others:
            raise ValueError(f"--x names the columns of a table, but {source} is a polygon or a mesh")
        result: meshing.Mesh
        if x is not None:
            points = _complete_rows(source, _input_names(x), decimal)
            result = meshing.delaunay(points) if nodes is None else meshing.multiscale(points, nodes)
        elif ending in formats.POLYGON:
            result = meshing.from_polygon(meshing.read_polygon(source), nodes)
        else:
            result = meshing.read(source, n_nodes=nodes)
            if isinstance(result, meshing.SolidMesh):
                _say(f"filled the closed surface; the volume is off by {result.volume_error:+.2%}")
            elif nodes is not None:
                raise ValueError(f"{source} has its nodes already: use --refine for more")
        if plot and result.dim > 3:
            raise ValueError(f"--plot draws 1 to 3 dimensions, but the mesh has {result.dim}")
        check_cell_count(result.n_cells << result.dim * min(refine, 32), result.dim)
        for _ in range(refine):
            result = meshing.refine(result)

        figures = meshing.summary(result, None if nodes is None else points)
        shown = (
            f"{name} {value:,}" if isinstance(value, int) else f"{name} {value:.6g}"
            for name, value in figures.items()
        )
        _say(f"{result.dim}-D mesh: {', '.join(shown)}")
        if out:
            meshing.write(result, out)
            _say(f"wrote {out}")
        if plot:
            from .viz.report import write_mesh_picture

            write_mesh_picture(plot, result, points, source.name)
            _say(f"wrote {plot}")


@app.command()
def demo(
    name: Annotated[str, typer.Argument(help="A1, A2, B1 or B2.")] = "B2",
    out: Out = None,
    plot: Plot = Path("demo.png"),
    nodes: Nodes = None,
) -> None:
    """Fit one of the LagEncoder paper's data sets and draw the result."""
    with _plain_messages():
        import numpy as np
        import pandas as pd

        from .datasets import paper

        _check_outputs(None, out, plot)
        data = paper(name.upper())
        table = pd.DataFrame(np.concatenate([data.x_train, data.x_test])).rename(
            columns=lambda j: f"x{j + 1}"
        )
        table["y"] = np.concatenate([data.y_train, data.y_test])
        _fit_and_report(table, table.index >= len(data.x_train), nodes, out, plot)


def _input_names(x: str) -> list[str]:
    from .meshing.inputs import MAX_DIM

    names = next(csv.reader([x], skipinitialspace=True), [])
    if not 1 <= len(names) <= MAX_DIM:
        raise ValueError(f"--x names {len(names)} columns, but a mesh has 1 to {MAX_DIM} dimensions")
    return names


def _complete_rows(path: Path, names: list[str], decimal: str | None) -> Any:
    from .meshing.inputs import check_choice
    from .tables import read_columns

    check_choice(decimal or ".", "--decimal", (".", ","))
    table = read_columns(path, names, decimal)
    complete = table.dropna()
    if complete.empty:
        raise ValueError(f"{path} has no row with a number in each of {', '.join(map(repr, table.columns))}")
    if len(complete) < len(table):
        first = table.index.difference(complete.index)[0]
        _say(f"left out {len(table) - len(complete):,} rows with missing values, first at line {first}")
    return complete


def _fit_and_report(
    table: Any, held_out: Any, nodes: int | None, out: Path | None, plot: Path | None
) -> None:
    """The last column of the table is the target."""
    from sklearn.metrics import r2_score, root_mean_squared_error

    from .regression import LagRegressor

    x, y = table.iloc[:, :-1], table.iloc[:, -1]
    predicted = LagRegressor(nodes).fit(x[~held_out], y[~held_out]).predict(x[held_out])
    rmse, r2 = root_mean_squared_error(y[held_out], predicted), r2_score(y[held_out], predicted)
    error = f"RMSE {rmse:.5g}, R2 {r2:.5f}"
    _say(f"held-out error on {len(predicted):,} of {len(table):,} rows: {error}")
    if out or plot:
        model = LagRegressor(nodes).fit(x, y)
        _say(f"fitted all rows on {model.mesh_}")
    if out:
        model.save(out)
        _say(f"wrote {out}")
    if plot:
        from .viz.report import write_fit_picture

        write_fit_picture(plot, model, x, y, f"{y.name}: held-out {error}")
        _say(f"wrote {plot}")


def _check_outputs(data: Path | None, out: Path | None, plot: Path | None) -> None:
    """Refuse before the work, not after it."""
    taken = [data] if data else []
    for path in filter(None, (out, plot)):
        if not path.resolve().parent.is_dir():
            raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
        for other in taken:
            if path.resolve() == other.resolve() or (
                path.exists() and other.exists() and path.samefile(other)
            ):
                raise ValueError(
                    f"writing {path} would overwrite {'the data' if other is data else 'the other output'}"
                )
        taken.append(path)
    if plot:
        from .viz.report import picture_format

        picture_format(plot)


def _say(text: str, *, err: bool = False) -> None:
    """Print a line; control characters from users' files are shown, not obeyed."""
    typer.echo("".join(c if c.isprintable() else repr(c)[1:-1] for c in text), err=err)


@contextmanager
def _plain_messages() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}", err=True)
            yield
    except (ValueError, OSError) as error:
        _say(f"error: {error}", err=True)
        raise typer.Exit(1) from None
