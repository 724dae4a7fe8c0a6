"""Which masks a user gives with an exam, in place of the automatic ones."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.io.masks.roles import Role

MASK_NAMES = ("lesions", "breast", "fgt")


@dataclass(frozen=True)
class MaskPaths:
    """``roles`` says what a segment is, by its name, or by its label if it has none.

    A key such as "fgt:2" holds for that one mask, and any other key for all of them.
    """

    lesions: Path | None = None
    breast: Path | None = None
    fgt: Path | None = None
    roles: dict[str, Role] = field(default_factory=dict)

    def present(self) -> dict[str, Path]:
        return {name: path for name in MASK_NAMES if (path := getattr(self, name))}

    def roles_in(self, name: str) -> dict[str, Role]:
        own = {key.partition(":")[2]: role for key, role in self.roles.items() if key.lower().startswith(f"{name}:")}
        return self.roles | own

    def check(self) -> None:
        """Refuse what is wrong before any image is read."""
        for path in (paths := set(self.present().values())):
            if not path.exists():
                raise InputError(f"There is no mask {path}. Check the path.")
        if len(paths) > 1 and (label := next(filter(str.isdecimal, self.roles), None)):
            raise InputError(f"Several masks may have a label {label}. Say which is meant, as in fgt:{label}=ignore.")
