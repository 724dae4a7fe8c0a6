"""``breast-dce evaluate``."""

from pathlib import Path
from typing import Literal

from breast_dce.cli.options import Device, JsonProgress, Output
from breast_dce.cli.terminal import say, table


def evaluate(
    model: str,
    cohort: Path,
    /,
    *,
    output: Output,
    seen: Literal["refuse", "skip", "score"] = "refuse",
    device: Device = "auto",
    json_progress: JsonProgress = False,
) -> None:
    """Score a lesion detector, a malignancy model, a grader or a scale on patients that it has not seen.

    Parameters
    ----------
    model
        The folder that 'train' wrote from any recipe, or a starter such as starter-resnet.
    cohort
        An exam table, or for lesion models also a slice table. CSV or xlsx.
    output
        A folder for metrics.json, predictions.csv and report.html.
    seen
        What to do with patients whom the model was trained on.
    """
    from breast_dce.cli.console import progress_shown
    from breast_dce.reports.evaluation import figure_text
    from breast_dce.workflows.evaluate import REPORT, evaluate_model

    with progress_shown(json_progress) as on_progress:
        metrics = evaluate_model(model, cohort, output, seen=seen, device=device, on_progress=on_progress)
    figures = table([(name, figure_text(metrics, key)) for key, name in metrics["figure_names"].items()])
    warnings = [f"Warning: {warning}" for warning in metrics["warnings"]]
    intervals = ", with 95% intervals" if any(metrics["intervals"].values()) else ""
    heading = f"On {metrics['patients']} patient{'' if metrics['patients'] == 1 else 's'}{intervals}."
    if "threshold" in metrics:
        heading += f" The threshold is {metrics['threshold']}."
    say("\n".join([heading, "", *figures, "", *warnings, f"Report: {output / REPORT}"]))
