"""The `lagtri` command. Libraries load on first use, so that help comes at once."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
lazy import numpy as np
lazy import pandas as pd

from .commands.console import check_outputs, column_names, plain_messages
lazy from ._load import load
lazy from .commands import fitting, scattered, scoring
lazy from .commands.meshes import mesh_and_report
lazy from .commands.rows import check_model_path, spelling_of, write_predictions
lazy from .datasets import paper
lazy from .tables import Table, table_format
lazy from .viz.explorer import window

app = typer.Typer(
    help="Make meshes, and fit, predict and draw data on them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_TABLES = "A table: CSV or other text (also .gz, .bz2, .xz, .zst), .xlsx, Parquet, .npy or .npz."
Out = Annotated[Path | None, typer.Option(help="Save the model here; lagtri.load reads it.", dir_okay=False)]
Plot = Annotated[Path | None, typer.Option(help="Draw the result here (.png, .svg, .pdf).", dir_okay=False)]
Nodes = Annotated[int | None, typer.Option(help="Nodes of the mesh. By default it follows from the data.")]
Decimal = Annotated[str | None, typer.Option(help="'.' or ',', where the numbers leave it open.")]
DayFirst = Annotated[
    bool | None,
    typer.Option("--day-first/--month-first", help="How to read 01/02/2024, where the dates leave it open."),
]


@app.command()
def fit(
    data: Annotated[Path, typer.Argument(help=_TABLES)],
    y: Annotated[list[str], typer.Option(help="The column or columns to predict. Words are classes.")],
    x: Annotated[
        list[str] | None,
        typer.Option(
            help="The input columns, with commas between them; by default all others. Without a header "
            "they are 0, 1, ..."
        ),
    ] = None,
    out: Out = None,
    plot: Plot = None,
    weights: Annotated[str | None, typer.Option(help="A column that says how much each row counts.")] = None,
    robust: Annotated[bool, typer.Option("--robust", help="Limit the pull of outliers in y.")] = False,
    poisson: Annotated[bool, typer.Option("--poisson", help="y holds counts or rates.")] = False,
    classify: Annotated[bool, typer.Option("--classify", help="y holds classes, though as numbers.")] = False,
    nodes: Nodes = None,
    decimal: Decimal = None,
    day_first: DayFirst = None,
    seed: Annotated[int, typer.Option(help="Chooses the held-out rows.", min=0)] = 0,
) -> None:
    """Fit columns of a table from others, and print the error on held-out rows.

    The error is that of a fit to 80% of the places, or of five such fits for a small table. The error in gaps
    follows if it is clearly larger. The saved and drawn model is fitted to all rows.
    """
    with plain_messages():
        check_outputs([data], out, plot)
        check_model_path(out)
        inputs, targets = _optional_names(x, y)
        table = Table(data, [*inputs, *targets, *filter(None, [weights])], spelling_of(decimal, day_first))
        given, wanted, counts = fitting.fitted_rows(table, inputs, targets, weights, classify, nodes is None)
        model, trials = (
            fitting.estimator_for(wanted, nodes, robust, poisson),
            scoring.trials_for(given, wanted, seed),
        )
        fitting.fit_and_report(model, given, wanted, counts, trials, out, plot)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A model that `lagtri fit --out` or `save` wrote.")],
    data: Annotated[Path | None, typer.Argument(help=_TABLES)] = None,
    *,
    out: Annotated[Path, typer.Option(help="Write here (.csv, .tsv, .parquet, .npy, .npz).", dir_okay=False)],
    grid: Annotated[
        str | None, typer.Option(help="In place of DATA: points along each axis, as 200 or 200,100.")
    ] = None,
    x: Annotated[
        list[str] | None, typer.Option(help="The input columns, if not named as in the fit.")
    ] = None,
    std: Annotated[bool, typer.Option("--std", help="Add the standard error of each prediction.")] = False,
    decimal: Decimal = None,
    day_first: DayFirst = None,
) -> None:
    """Predict for each row of a table, or on a grid. All rows and columns keep their place."""
    with plain_messages():
        if (data is None) == (grid is None):
            raise ValueError("give either a table or --grid")
        check_outputs([model, data], out)
        table_format(out)
        fitted = load(model)
        if not hasattr(fitted, "terms_"):
            raise ValueError(f"{model} holds a {type(fitted).__name__}, not a model from `lagtri fit`")
        names = fitting.input_names(fitted) if x is None else column_names(x, "--x")
        table = Table(data, names, spelling_of(decimal, day_first), every_row=True) if data else None
        names = table.find(names) if table else names
        if len(names) != fitted.n_features_in_:
            raise ValueError(f"--x names {len(names)} columns, but the model takes {fitted.n_features_in_}")
        labelled = {names[at]: labels for at, labels in fitted.categories_.items()}
        rows = table.read(names, labelled) if table else fitting.grid_rows(fitted, names, grid or "")
        write_predictions(out, table, rows, fitting.predictions(fitted, rows, std, on_grid=table is None))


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
        list[str] | None, typer.Option(help="A table's coordinate columns, with commas between them.")
    ] = None,
    nodes: Annotated[
        int | None, typer.Option(help="Nodes for a table, a polygon or a closed surface.")
    ] = None,
    refine: Annotated[int, typer.Option(help="Then halve every edge this many times.", min=0)] = 0,
    decimal: Decimal = None,
    day_first: DayFirst = None,
) -> None:
    """Make or convert a mesh, and print its size and quality.

    A table gives the Delaunay mesh of its points or, with --nodes, a multiscale mesh that follows them.
    """
    with plain_messages():
        mesh_and_report(source, out, plot, x, nodes, refine, spelling_of(decimal, day_first) if x else None)


@app.command()
def explore(
    data: Annotated[
        Path | None, typer.Argument(help=f"{_TABLES} Without one, the paper's data sets.")
    ] = None,
    x: Annotated[
        list[str] | None, typer.Option(help="One or two input columns, with a comma between.")
    ] = None,
    y: Annotated[list[str] | None, typer.Option(help="The column to predict.")] = None,
    out: Annotated[Path | None, typer.Option(help="Where the Save button writes.", dir_okay=False)] = None,
    decimal: Decimal = None,
    day_first: DayFirst = None,
) -> None:
    """Fit by hand, in a window: slide the nodes and smoothing, click to refine, drag nodes.

    A table of two or three columns needs no --x and --y: the last is predicted from the others.
    """
    with plain_messages():
        check_outputs([data], out)
        check_model_path(out)
        if data is None and (x or y):
            raise ValueError("--x and --y name the columns of a table: give its file too")
        rows = [] if data is None else fitting.explored_rows(data, x, y, spelling_of(decimal, day_first))
        if not window.can_interact():
            raise ValueError(
                "cannot open a window: there is no display, or no GUI toolkit such as PySide6. Instead, "
                "draw a picture with `lagtri fit --plot` or `lagtri demo`, or in Jupyter with ipympl run "
                "`%matplotlib widget` and `lagtri.viz.explore(x, y)`"
            )
        window.explore(*rows, out=out)


def _optional_names(x: list[str] | None, y: list[str] | None) -> tuple[list[str], list[str]]:
    return column_names(x, "--x") if x else [], column_names(y, "--y") if y else []


class Kind(StrEnum):
    KERNEL = "kernel"
    HINT = "hint"
    NIERT = "niert"


@app.command()
def train(
    data: Annotated[
        list[Path],
        typer.Argument(
            help="Tables of fields, a folder of PTV frames, or perlin, d10, mathit, tfrd-adlet, ..."
        ),
    ],
    out: Annotated[Path, typer.Option(help="Save the model here.", dir_okay=False)],
    x: Annotated[list[str] | None, typer.Option(help="The tables' position columns.")] = None,
    y: Annotated[list[str] | None, typer.Option(help="Their value columns.")] = None,
    field: Annotated[str | None, typer.Option(help="A column that tells a table's fields apart.")] = None,
    observed: Annotated[
        int | None,
        typer.Option(help="Observed points in a task that is cut from a field; 64 by default.", min=1),
    ] = None,
    noise: Annotated[
        list[float] | None,
        typer.Option(
            help="The sensors' standard deviation, if the fields are cleaner. Once, or for each --y."
        ),
    ] = None,
    model: Annotated[
        Kind, typer.Option(help="HINT with the kernel block, plain HINT, or NIERT.")
    ] = Kind.KERNEL,
    preset: Annotated[str | None, typer.Option(help="The sizes: small, perlin, mathit, ptv or tfrd.")] = None,
    neighbors: Annotated[int | None, typer.Option(help="A fixed number, for many points.")] = None,
    steps: int = 1000,
    batch_size: int = 32,
    learning_rate: float = 2e-3,
    checkpoint: Annotated[
        Path | None, typer.Option(help="Keep the run's state here, and resume from it.", dir_okay=False)
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    decimal: Decimal = None,
    day_first: DayFirst = None,
) -> None:
    """Learn a family of fields, to interpolate a new one from a few points. It also runs under torchrun."""
    with plain_messages():
        check_outputs([*data, checkpoint], out)
        check_outputs(data, checkpoint)
        check_model_path(out)
        names = _optional_names(x, y)
        plan = {"steps": steps, "batch_size": batch_size, "learning_rate": learning_rate, "seed": seed}
        spelling = spelling_of(decimal, day_first)
        source, test = scattered.sources(data, *names, field, spelling, observed=observed, noise=noise)
        shape = {"preset": preset, "neighbors": neighbors}
        scattered.train_and_report(source, test, model, shape, out, checkpoint=checkpoint, **plan)


@app.command()
def interpolate(
    model: Annotated[Path, typer.Argument(help="A model that `lagtri train` or `save` wrote.")],
    observed: Annotated[Path, typer.Argument(help="A table of positions and values.")],
    targets: Annotated[Path, typer.Argument(help="A table of positions.")],
    out: Annotated[Path, typer.Option(help="Write here (.csv, .tsv, .parquet, .npy, .npz).", dir_okay=False)],
    x: Annotated[
        list[str] | None, typer.Option(help="The position columns, if not named as in training.")
    ] = None,
    y: Annotated[list[str] | None, typer.Option(help="The value columns, likewise.")] = None,
    decimal: Decimal = None,
    day_first: DayFirst = None,
) -> None:
    """Interpolate one field with a trained model. Rows with missing values keep their place."""
    with plain_messages():
        check_outputs([model, observed, targets], out)
        table_format(out)
        names = _optional_names(x, y)
        scattered.interpolate(load(model), observed, targets, *names, spelling_of(decimal, day_first), out)


@app.command()
def demo(
    name: Annotated[str, typer.Argument(help="A1, A2, B1, B2, A, B, C, E2, E4 or E5.")] = "B2",
    out: Out = None,
    plot: Plot = Path("demo.png"),
    nodes: Nodes = None,
) -> None:
    """Fit one of the LagEncoder paper's data sets and draw the result."""
    with plain_messages():
        check_outputs([], out, plot)
        check_model_path(out)
        data = paper(name.upper())
        x, y = (pd.DataFrame(np.concatenate(parts)) for parts in (data[0:4:2], data[1:4:2]))
        x = x.rename(columns=lambda j: f"x{j + 1}")
        y = y.rename(columns=lambda j: f"y{j + 1}" if y.shape[1] > 1 else "y")
        fitting.fit_and_report(
            fitting.estimator_for(y, nodes),
            x,
            y,
            None,
            scoring.Trials([x.index >= len(data.x_train)]),
            out,
            plot,
        )
