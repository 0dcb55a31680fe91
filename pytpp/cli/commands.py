"""The commands."""

import importlib.util
import platform
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

import pytpp
from pytpp.cli.output import check_target, show, show_choices, to_csv
from pytpp.cli.reading import read_for, with_read_options, worth_remembering
from pytpp.files import write_atomically

app = typer.Typer(
    help="Fit temporal point processes to event logs, and predict what comes next.",
    add_completion=False,
    pretty_exceptions_enable=False,
)

Log = Annotated[Path, typer.Argument(help="A CSV, gzipped CSV or Parquet file, one row an event.")]
ModelFile = Annotated[Path, typer.Argument(help="A file written by 'pytpp fit'.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

_INTERRUPTED = 130


def _model_option(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Model")


@app.command()
@with_read_options
def fit(
    log: Log,
    reading: dict[str, str],
    out: Annotated[Path, typer.Option(help="Where to save the model.")],
    epochs: Annotated[int | None, typer.Option(help="At most this many passes.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Sequences a step.")] = None,
    seed: Annotated[int, typer.Option(help="For the split and the training.", min=0)] = 0,
    as_json: Json = False,
    model: Annotated[str, _model_option("default, lognormmix or neural.")] = "default",
    encoder: Annotated[str | None, _model_option("rnn, gru or lstm.")] = None,
    head: Annotated[str | None, _model_option("A mixture family, such as weibull.")] = None,
    marks: Annotated[str | None, _model_option("independent or conditional.")] = None,
    hidden: Annotated[int | None, _model_option("The encoder's size.")] = None,
    layers: Annotated[int | None, _model_option("The encoder's depth.")] = None,
    components: Annotated[int | None, _model_option("The mixture's size.")] = None,
) -> int:
    """Fit a model, save it, and score it on the test split. Ctrl-C saves the best so far."""
    check_target(out, log)
    events = pytpp.read_events(log, **reading)
    train, val, test = events.split(seed=seed)
    options = {"encoder": encoder, "head": head, "marks": marks}
    sizes = {"hidden": hidden, "layers": layers, "components": components}
    given = {name: value for name, value in (options | sizes).items() if value is not None}
    fitted = pytpp.create_model(model, train, seed=seed, **given)
    fitted.read_options = worth_remembering(reading, events)

    if train.num_scored:
        show_choices(events)
    start = time.perf_counter()
    history = pytpp.fit(fitted, train, val, epochs=epochs, batch_size=batch_size, seed=seed)
    seconds = round(time.perf_counter() - start, 1)
    fitted.save(out)

    results = {"model": model, "out": str(out), "epochs": len(history)}
    results |= {"best_epoch": history.best_epoch, "seconds": seconds}
    if history.interrupted:
        results["interrupted"] = True
    elif test.num_scored:
        results |= {"scored": "test split", **pytpp.evaluate(fitted, test)}
    show(results | (events.describe_choices() if as_json else {}), as_json)
    return _INTERRUPTED if history.interrupted else 0


@app.command()
@with_read_options
def evaluate(model: ModelFile, log: Log, reading: dict[str, str], as_json: Json = False) -> None:
    """Score a model on a log's test split or, if it has none, on all of it."""
    fitted = pytpp.load(model)
    events = chosen = read_for(fitted, log, reading)
    if events.has_split and len(test := events.split()[2]):
        chosen = test
    scores = pytpp.evaluate(fitted, chosen)
    show_choices(events)
    results = {"scored": "all" if chosen is events else "test split", **scores}
    show(results | (events.describe_choices() if as_json else {}), as_json)


@app.command()
@with_read_options
def predict(
    model: ModelFile,
    log: Log,
    reading: dict[str, str],
    out: Annotated[Path | None, typer.Option(help="The CSV to write; else it is printed.")] = None,
    as_json: Json = False,
) -> None:
    """Predict each sequence's next event: when, with a 90% interval, and of which type."""
    if out is not None:
        check_target(out, model, log)
    elif as_json:
        raise ValueError("--json prints a summary, so the predictions need --out")
    fitted = pytpp.load(model)
    events = read_for(fitted, log, reading)
    table = to_csv(fitted.predict_next(events))
    if out is not None:
        write_atomically(out, table.encode())
    show_choices(events)
    if out is None:
        sys.stdout.write(table)
    else:
        results = {"out": str(out), "sequences": len(events)}
        show(results | (events.describe_choices() if as_json else {}), as_json)


@app.command()
def info(as_json: Json = False) -> None:
    """Show versions, and which kernels are in use."""
    import torch

    from pytpp.functional import gpu
    from pytpp.functional.backend import instruction_set

    results = {
        "pytpp": pytpp.__version__,
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "cpu": instruction_set(),
        "threads": torch.get_num_threads(),
        "cuda_built": gpu.built(),
        "cuda": gpu.status(),
        "triton": importlib.util.find_spec("triton") is not None,
        "models": pytpp.list_models(),
    }
    show(results, as_json)
