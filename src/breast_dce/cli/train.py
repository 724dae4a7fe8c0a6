"""``breast-dce train``."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from breast_dce.cli.options import Device, Flag, JsonProgress, Output, Settings
from breast_dce.cli.terminal import say
from breast_dce.core.events import OnProgress, Progress


def train(
    recipe: str,
    cohort: Path,
    /,
    *,
    output: Output,
    settings: Settings = None,
    device: Device = "auto",
    public_ids: Flag = False,
    json_progress: JsonProgress = False,
) -> None:
    """Train a tissue segmenter, a detector, a candidate classifier, a malignancy model, a grader or a scale.

    The model is scored on patients that it has not seen. For several GPUs or machines, run
    'accelerate launch -m breast_dce train ...'.

    Parameters
    ----------
    recipe
        anatomy-segmenter, resnet-detector, yolo-detector, candidate-classifier, malignancy, bpe, density, a published
        one such as RD20 (see 'breast-dce recipes'), or a TOML file of your own.
    cohort
        An exam table, or for lesion models also a slice table. CSV or xlsx.
    output
        A new folder for the model and its curves. After a stop or a kill, the same command resumes.
    settings
        Change the recipe, as in epochs=10, start=starter-resnet or stratify=scanner. May be given several times.
    public_ids
        For a public collection: let the model recognise its patients anywhere. Anyone can then recover their ids.
    """
    from breast_dce.training.processes import process_index
    from breast_dce.workflows.train import train_model

    with training_shown(json_progress) as on_progress:
        card = train_model(
            recipe,
            cohort,
            output,
            settings=settings or (),
            device=device,
            public_ids=public_ids,
            on_progress=on_progress,
        )
    if process_index() == 0:
        say(f"Wrote {output}. On patients that were held out:")
        for name, value in card.held_out.items():
            say(f"  {name.replace('_', ' ')}: {'unknown' if value is None else value}")


@contextmanager
def training_shown(as_json: bool) -> Iterator[OnProgress]:
    """A line for each step, which a bar would wipe out. The epochs that a resumed run replays share one."""
    from breast_dce.cli.console import progress_shown

    def show(step: Progress) -> None:
        if step.stage != "resume" or step.epoch == 1:
            say(f"Warning: {step.message}" if step.stage == "warning" else step.message, sys.stderr)

    if as_json:
        with progress_shown(as_json) as on_progress:
            yield on_progress
    else:
        yield show
