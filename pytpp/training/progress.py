"""The progress bar, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Takes the fraction of the epoch that is done, and a new label if there is one.
Report = Callable[[float, str | None], None]


@contextmanager
def progress_bar(enabled: bool) -> Iterator[Report]:
    if not enabled:
        yield lambda _done, _label: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = (TimeElapsedColumn(), BarColumn(20), "{task.description}")
    with Progress(
        *columns, console=Console(stderr=True), refresh_per_second=4, redirect_stdout=False
    ) as bar:
        # Never quite complete, or the clock would stop at the end of the first epoch.
        task = bar.add_task("epoch 1", total=1.001)
        yield lambda done, label: bar.update(task, completed=done, description=label)
