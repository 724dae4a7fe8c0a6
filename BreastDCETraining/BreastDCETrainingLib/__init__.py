"""The training module. It shares the review module's engine, settings and resources."""

import sys
from pathlib import Path

# In a package both modules are in one folder. In a checkout, a script is run without Slicer knowing of either.
_REVIEW = Path(__file__).resolve().parents[2] / "BreastDCE"
if (_REVIEW / "BreastDCELib").is_dir() and str(_REVIEW) not in sys.path:
    sys.path.append(str(_REVIEW))

from BreastDCELib import locations  # noqa: E402

ICON = locations.resource("Icons/BreastDCE.svg")
