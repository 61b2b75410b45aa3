"""Download a file of a git repository, and check it against a pinned digest."""

import hashlib
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import urllib3

from xhate_ray.errors import XhateError
from xhate_ray.files import replacing

# GitHub limits anonymous downloads. Without a Retry-After, the waits add up to about two minutes.
_RETRIES: dict[str, Any] = {
    "total": 7,
    "connect": 1,  # A machine without a network should hear so at once.
    "other": 1,
    "status_forcelist": (429, *range(500, 600)),
    "backoff_factor": 1,
    "raise_on_status": False,
}


def git_blob_digest(content: bytes) -> str:
    """Return what `git hash-object` prints: the SHA-1 of a short header and then the bytes."""
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def sha256_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def download(url: str, target: Path, pinned: str, digest_of: Callable[[bytes], str]) -> None:
    """Download `url`. `target` appears only once all of it has arrived and its digest matches."""
    way_out = "Run the command again, or fetch the files yourself and pass --data-dir."
    try:
        content = _fetch(url)
    except XhateError as error:
        raise XhateError(f"could not download {url}: {error}. {way_out}") from error
    if (found := digest_of(content)) != pinned:
        raise XhateError(f"{url} has the digest (checksum) {found} instead of {pinned}. {way_out}")
    with replacing(target) as partial:
        partial.write_bytes(content)


def _fetch(url: str) -> bytes:
    try:
        with _connections(url) as pool:  # It reads the body too, so it retries a cut transfer.
            response = pool.request("GET", url, retries=urllib3.Retry(**_RETRIES), timeout=60)
    except urllib3.exceptions.HTTPError as error:
        cause = getattr(error, "reason", error)
        is_cut = isinstance(cause, urllib3.exceptions.ProtocolError)
        raise XhateError("the transfer was cut" if is_cut else str(cause)) from error
    if response.status != 200:
        raise XhateError(f"the server answers {response.status} {response.reason}")
    return response.data


def _connections(url: str) -> urllib3.PoolManager:
    """Return a pool that goes through the environment's proxy, if it has one for this address."""
    address = urllib3.util.parse_url(url)
    proxy = urllib.request.getproxies().get(address.scheme or "")
    if not proxy or urllib.request.proxy_bypass(address.netloc or ""):
        return urllib3.PoolManager()
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    login = unquote(urllib3.util.parse_url(proxy).auth or "") or None
    return urllib3.ProxyManager(proxy, proxy_headers=urllib3.make_headers(proxy_basic_auth=login))
