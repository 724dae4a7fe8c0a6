"""How a model card lists the patients that the model has seen, without giving their ids away.

A plain digest can be reversed by trying ids, so it suits only public ones. A keyed digest, written as
``<name of the key>:<digest>``, is an HMAC of the plain one. Its secret key stays with the user, outside any model.
"""

from __future__ import annotations

import hashlib
import hmac
import os
import secrets
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

from filelock import FileLock

from breast_dce.core.errors import InputError
from breast_dce.io.patients import patient_key, public_ids

KEY_VARIABLE = "BREAST_DCE_KEY_FILE"
_MAX_ID_DIGITS = 20
_KEY_BYTES = 32


def patient_digest(patient: str) -> str:
    """Returns the plain digest of an id."""
    return hashlib.sha256(patient.casefold().encode()).hexdigest()[:16]


def known_patients(patients: Iterable[str], digests: Collection[str]) -> set[str]:
    """Returns those whom the digests list, in any spelling that has the same ``patient_key``."""
    listed, key = frozenset(digests), _key_for(digests)

    def is_listed(digest: str) -> bool:
        return digest in listed or bool(key and _keyed(digest, key) in listed)

    return {patient for patient in patients if any(map(is_listed, map(patient_digest, _spellings(patient))))}


def unchecked_warning(digests: Collection[str], model: str) -> str | None:
    """Returns a warning if some digests were made with another key. ``model`` starts it, as in "The model"."""
    key = _key_for(digests)
    if all(":" not in digest or (key and digest.startswith(f"{_name(key)}:")) for digest in digests):
        return None
    return (
        f"{model} was trained with another patient key, so it could not be checked whether it has seen these "
        f"patients. If it may have, set {KEY_VARIABLE} to the key file of whoever trained it."
    )


def keyed_digests(digests: Iterable[str], key: bytes, public: Collection[str] = ()) -> list[str]:
    """Returns the digests with the plain ones keyed, except those in ``public``."""
    return sorted({one if ":" in one or one in public else _keyed(one, key) for one in digests})


def own_key() -> bytes:
    """Returns the user's key, which is made on first use and which only the user may read."""
    if not (path := _key_file()).exists():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{path}.lock"):
                if not path.exists():
                    (partial := Path(f"{path}.partial")).touch(0o600)
                    partial.write_text(secrets.token_hex(_KEY_BYTES), encoding="ascii")
                    partial.replace(path)
        except OSError as error:
            raise InputError(
                f"Cannot write the patient key {path} ({error.strerror}). Set {KEY_VARIABLE} to a file elsewhere."
            ) from error
    return _read_key(path)


def _key_file() -> Path:
    return Path(os.environ.get(KEY_VARIABLE) or Path.home() / ".config" / "breast-dce" / "patient-key")


def _key_for(digests: Collection[str]) -> bytes | None:
    return _read_key(path) if any(":" in one for one in digests) and (path := _key_file()).exists() else None


def _read_key(path: Path) -> bytes:
    try:
        if len(key := bytes.fromhex(path.read_text(encoding="utf-8-sig"))) != _KEY_BYTES:
            raise ValueError(f"it does not have {2 * _KEY_BYTES} digits")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot use the patient key {path} ({error}). Restore it, or delete it.") from error
    return key


def _name(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()[:8]


def _keyed(digest: str, key: bytes) -> str:
    return f"{_name(key)}:{hmac.digest(key, digest.encode(), 'sha256').hex()[:16]}"


def _spellings(patient: str) -> set[str]:
    """Cards of earlier releases list an id as its table spelt it."""
    key = patient_key(patient)
    padded = (key.zfill(digits) for digits in range(_MAX_ID_DIGITS + 1) if key.isdecimal())
    return {patient, key, unicodedata.normalize("NFD", key), *padded, *public_ids(patient)}
