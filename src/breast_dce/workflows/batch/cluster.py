"""Connecting to a Dask cluster. Dask runs any code that it is sent, so the connection must be authenticated."""

from __future__ import annotations

import ipaddress
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from breast_dce.core.errors import InputError
from breast_dce.workflows.batch.workers import Workers

_CONNECT_S = 10
_NEEDED = ("ca_file", "cert")
_SET_UP = "Start the cluster with TLS as docs/cohorts.md shows, and give its tls:// address"


@dataclass(frozen=True)
class TlsFiles:
    """PEM files, as ``dask worker`` takes them. Those left out come from Dask's own configuration."""

    ca_file: Path | None = None
    cert: Path | None = None
    key: Path | None = None


def check_address(address: str, tls: TlsFiles) -> str | None:
    """Refuse an unprotected connection to another computer. One within this computer gets a warning, returned here."""
    parts = urlsplit(address if "://" in address else f"tcp://{address}")
    if parts.scheme == "tls":
        return None
    if tls != TlsFiles():
        raise InputError(f"Certificates were given, but '{address}' does not use them. {_SET_UP}.")
    if not _is_loopback(parts.hostname or ""):
        raise InputError(
            f"The scheduler at '{address}' does not use TLS, so anyone on the network could run code on its workers "
            f"and read the exams. {_SET_UP} with --tls-ca-file, --tls-cert and --tls-key."
        )
    return f"Warning: the scheduler does not use TLS, so any user of this computer can run code on it. {_SET_UP}."


@contextmanager
def cluster_workers(address: str, tls: TlsFiles, most: int | None, warn: Callable[[str], None]) -> Iterator[Workers]:
    """Give the workers of a running scheduler, which may come and go. Nothing here listens on a port."""
    if find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask. Run 'pip install distributed'.")
    from distributed import Client, KilledWorker, Security

    # Dask logs tracebacks for a lost connection, which is reported here in one line.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        if not (address := address.strip()):
            raise ValueError("the address is empty")
        if warning := check_address(address, tls):
            warn(warning)
        paths = {"tls_ca_file": tls.ca_file, "tls_client_cert": tls.cert, "tls_client_key": tls.key}
        if missing := [path for path in paths.values() if path and not path.is_file()]:
            raise InputError(f"There is no file {missing[0]}. Check the path.")
        security = Security(**{name: str(path) for name, path in paths.items() if path})
        if address.startswith("tls://") and not all(map(security.get_tls_config_for_role("client").get, _NEEDED)):
            raise InputError("A tls:// address needs its certificates. Give --tls-ca-file, --tls-cert and --tls-key.")
        client = Client(address, timeout=_CONNECT_S, set_as_default=False, security=security)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at '{address}' ({error}). Give the address that 'dask scheduler' printed, and "
            "the certificates that it was started with."
        ) from error

    def slots() -> int:
        with suppress(OSError):
            if client.status == "running":
                threads = sum(client.nthreads().values())
                return min(threads, most or threads)
        raise ConnectionError(f"The scheduler at {address} is gone. Start it, and run the batch again.")

    with client:
        yield Workers(client.get_executor(pure=False), slots, (KilledWorker,))


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
