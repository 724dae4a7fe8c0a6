"""The options that several commands take, so that each is spelt and explained alike."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

Flag = Annotated[bool, Parameter(negative=())]
Repeated = Annotated[list[str] | None, Parameter(negative=())]
Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Settings = Annotated[Repeated, Parameter(name="--set")]
Device = Annotated[str, Parameter(help="auto, cpu, cuda, cuda:N or mps. auto takes an NVIDIA GPU, or else the CPU.")]
JsonProgress = Annotated[Flag, Parameter(help="Write progress to standard error as JSON lines, for another program.")]
Register = Annotated[
    Literal["fast", "ants", "none"], Parameter(help="fast is deformable; ants is the study's AffineFast.")
]
ModelNames = Annotated[
    Repeated,
    Parameter(
        help="A model's folder: a tissue segmenter, a detector or a candidate classifier, to replace the starter of "
        "its kind, or a malignancy model, a grader or a site's scale. May be given several times."
    ),
]
