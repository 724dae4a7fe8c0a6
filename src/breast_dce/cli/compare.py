"""``breast-dce compare``."""

from pathlib import Path

from breast_dce.cli.options import Device, JsonProgress, Output, Repeated, Settings
from breast_dce.cli.terminal import say, table
from breast_dce.cli.train import training_shown


def compare(
    cohort: Path,
    /,
    *recipes: str,
    output: Output,
    replicas: int = 1,
    vary: Repeated = None,
    settings: Settings = None,
    test: Path | None = None,
    figure: str = "",
    device: Device = "auto",
    json_progress: JsonProgress = False,
) -> int:
    """Train several recipes, or replicas of them, and compare them by Mann-Whitney tests.

    Parameters
    ----------
    cohort
        The table to train on.
    recipes
        Names, patterns such as 'RD*', or TOML files. Each is one group of runs.
    output
        A folder for the models, runs.csv, tests.csv and report.html. The same command resumes, or adds runs.
    replicas
        How often to train each recipe, with another seed each time.
    vary
        Make a grid over a setting, as in start=scratch,resnet18.tv_in1k. May be given several times.
    settings
        Change every recipe that has the setting, as in epochs=10. May be given several times.
    test
        Compare by 'evaluate' on this table's unseen patients, in place of the held-out figures of training.
    figure
        The figure to test. By default the chief one that all runs have.
    """
    from breast_dce.workflows.compare import compare_recipes
    from breast_dce.workflows.evaluate import REPORT
    from breast_dce.workflows.grid import plan_grid

    runs = plan_grid(recipes, settings or (), vary or (), replicas)
    with training_shown(json_progress) as on_progress:
        comparison = compare_recipes(
            runs, cohort, output, test=test, figure=figure, device=device, on_progress=on_progress
        )
    if comparison is None:
        return 0
    for one in comparison.tables:
        lines = table([one.headings, *(["unknown" if cell is None else str(cell) for cell in row] for row in one.rows)])
        say("\n".join([one.title, *lines, one.note, ""]))
    say(f"Report: {output / REPORT}")
    return 1 if comparison.failed else 0
