"""The `lagtri` command. Libraries load inside the commands, so that help comes at once."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer(
    help="Fit and draw data on meshes that adapt to them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_MIN_ROWS = 10

Out = Annotated[Path | None, typer.Option(help="Save the model here; lagtri.load reads it.", dir_okay=False)]
Plot = Annotated[Path | None, typer.Option(help="Draw the fit here (.png, .svg, .pdf).", dir_okay=False)]
Nodes = Annotated[int | None, typer.Option(help="Nodes of the mesh. By default it follows from the rows.")]


@app.command()
def fit(
    data: Annotated[Path, typer.Argument(help="CSV or TSV with a header; may be .gz, .bz2 or .xz.")],
    x: Annotated[str, typer.Option(help="The 1 to 6 input columns, with commas between them.")],
    y: Annotated[str, typer.Option(help="The column to predict.")],
    out: Out = None,
    plot: Plot = None,
    nodes: Nodes = None,
    decimal: Annotated[str | None, typer.Option(help="'.' or ',', where the numbers leave it open.")] = None,
    seed: Annotated[int, typer.Option(help="Chooses the held-out rows.", min=0)] = 0,
) -> None:
    """Fit one column of a table from others, and print the error on held-out rows.

    The error is that of a fit to a random 80% of the rows. The saved and drawn model is fitted to all.
    """
    with _plain_errors():
        import numpy as np

        from .meshing.inputs import MAX_DIM, check_choice
        from .tables import read_columns

        inputs = next(csv.reader([x], skipinitialspace=True), [])
        if not 1 <= len(inputs) <= MAX_DIM:
            raise ValueError(f"--x names {len(inputs)} columns, but a mesh has 1 to {MAX_DIM} dimensions")
        check_choice(decimal or ".", "--decimal", (".", ","))
        _check_outputs(data, out, plot)
        table = read_columns(data, [*inputs, y], decimal)
        complete = table.dropna()
        if len(complete) < len(table):
            first = table.index.difference(complete.index)[0]
            _say(f"left out {len(table) - len(complete):,} rows with missing values, first at line {first}")
        if len(complete) < _MIN_ROWS:
            raise ValueError(f"{data} has {len(complete)} complete rows, but a fit needs {_MIN_ROWS}")
        held_out = np.random.default_rng(seed).permutation(len(complete)) < len(complete) // 5
        _fit_and_report(complete, held_out, nodes, out, plot)


@app.command()
def demo(
    name: Annotated[str, typer.Argument(help="A1, A2, B1 or B2.")] = "B2",
    out: Out = None,
    plot: Plot = Path("demo.png"),
    nodes: Nodes = None,
) -> None:
    """Fit one of the LagEncoder paper's data sets and draw the result."""
    with _plain_errors():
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
        from .viz.report import write_report

        write_report(plot, model, x, y, f"{y.name}: held-out {error}")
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
                    f"writing {path} would overwrite {'the data' if other is data else 'the model'}"
                )
        taken.append(path)
    if plot:
        from .viz.report import picture_format

        picture_format(plot)


def _say(text: str, *, err: bool = False) -> None:
    """Print a line; control characters from users' files are shown, not obeyed."""
    typer.echo("".join(c if c.isprintable() else repr(c)[1:-1] for c in text), err=err)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        _say(f"error: {error}", err=True)
        raise typer.Exit(1) from None
