"""Join the Ray cluster that this machine belongs to, or start a private Ray of our own."""

import logging
import os
import secrets
import site
import socket
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from xhate_ray.cluster import ray_internals
from xhate_ray.errors import XhateError
from xhate_ray.process.environment import environment

_QUIET: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}


def cluster_address() -> str | None:
    """Return the address of the cluster that `ray start` or `ray job submit` has put us on."""
    if (address := os.environ.get("RAY_ADDRESS") or "auto") != "auto":
        return None if address == "local" else address
    # With RAY_ADDRESS=auto and no address file, Ray searches, and fails rather than run locally.
    return ray_internals.started_cluster() or os.environ.get("RAY_ADDRESS") or None


@contextmanager
def connected(local: bool = False) -> Iterator[str | None]:
    """Yield the cluster's address, or None on a private Ray."""
    import ray

    if ray.is_initialized():  # The caller started this Ray, so we must not shut it down.
        yield ray.get_runtime_context().gcs_address
        return
    address = None if local else cluster_address()
    session = _joined(address) if address else _private()
    with warnings.catch_warnings(action="ignore"), session:
        yield address


@contextmanager
def _joined(address: str) -> Iterator[None]:
    import ray

    if "://" in address:
        raise XhateError(
            f"RAY_ADDRESS is {address}, but a sweep's driver must run on the cluster, where the "
            "results folder is. Start it with `ray job submit`, or pass --local."
        )
    try:
        place = urlsplit(f"//{address}")
        if place.port:  # Ray itself would keep trying for minutes.
            socket.create_connection((place.hostname, place.port), timeout=10).close()
        ray.init(address, **_QUIET)
    except (OSError, ray.exceptions.RayError) as error:
        raise XhateError(
            f"the Ray cluster at {address} does not take this driver: {error}. "
            "Start it again, or pass --local to train on this machine alone."
        ) from error
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _private() -> Iterator[None]:
    """Run a Ray that binds only loopback, sends no statistics and queries no metadata address."""
    import ray
    from huggingface_hub.constants import HF_HOME

    # Not TMPDIR: Ray's sockets lie below this, and their paths may have only 107 bytes.
    parent = os.environ.get("RAY_TMPDIR", "/tmp")
    with (
        tempfile.TemporaryDirectory("", "xh", parent, ignore_cleanup_errors=True) as scratch,
        ray_internals.kept_to_itself(scratch) as (variables, arguments),
    ):
        variables |= {
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "HF_HOME": HF_HOME,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_USAGE_STATS_ENABLED": os.environ.get("RAY_USAGE_STATS_ENABLED", "0"),
        }
        try:
            with environment(variables):
                _start(scratch, arguments)
            yield
        finally:
            ray.shutdown()


def _start(scratch: str, arguments: dict[str, Any]) -> None:
    import ray

    try:
        ray.init(
            "local",
            include_dashboard=False,
            object_store_memory=100_000_000,  # Everything large goes through the folder.
            **arguments,
            **_QUIET,
        )
    except Exception as error:  # Ray's own time limit raises a bare Exception.
        raise XhateError(
            f"Ray did not start in {Path(scratch).parent} (RAY_TMPDIR): {str(error).rstrip('.')}. "
            "If this machine is very busy, run the same command again later."
        ) from error
