"""Validated HTTP downloads with timeouts, retries, mirrors, and error messages that name the root cause.

Pooch performs each request. Its own retry loop is not used, because it also repeats a permanent failure such as a 404,
has no mirrors, and writes to standard error.
"""

import http.client
import socket
import ssl
import time
import warnings
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import pooch

from glovekit.datasets.catalog import Download
from glovekit.errors import DownloadError, GlovekitWarning
from glovekit.io.atomic import stage_files
from glovekit.runtime import progress

TIMEOUT_SECONDS = 30.0
"""The timeout for connecting, and for each read."""
RETRY_DELAYS_SECONDS = (1.0, 3.0)

_CHUNK_BYTES = 1 << 16
_RETRYABLE_CLIENT_STATUSES = (408, 429)


class _TransferError(Exception):
    """One URL did not deliver its file. The message is the cause, as a clause."""

    def __init__(self, cause: str, *, retryable: bool = True) -> None:
        super().__init__(cause)
        self.retryable = retryable


def fetch_entry(entry: Download, path: Path) -> None:
    """Download `path` atomically from the first source of `entry` that delivers valid content."""
    failures = []
    with stage_files(path) as (staged_path,):
        for source in entry.sources:
            progress.log_info(f"Downloading {source.url}")
            try:
                _fetch_with_retries(source, staged_path)
                break
            except _TransferError as error:
                failures.append(f"Cannot download {source.url}: {error}.")
                if source.mirror is None:
                    raise DownloadError(
                        f"{' '.join(failures)} Nothing was kept. Try again, or download it manually to {path}"
                    ) from error
    if failures:
        warnings.warn(f"{' '.join(failures)} {describe_mirror(path, source)}", GlovekitWarning, stacklevel=3)
    if source.sha256 is None:
        message = f"No checksum is known for {path.name}, so it has not been compared with the published file."
        warnings.warn(message, GlovekitWarning, stacklevel=3)


def find_source(path: Path, entry: Download) -> Download | None:
    """Return the source of `entry` whose content `path` has, or None if the file is missing, unreadable or invalid."""
    with suppress(OSError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        if entry.sha256 is not None:
            digest = pooch.file_hash(path)
            return next((source for source in entry.sources if source.sha256 == digest), None)
        # Only zip archives lack a pinned checksum. Their own CRCs detect truncation and corruption.
        with zipfile.ZipFile(path) as archive:
            return entry if archive.testzip() is None else None
    return None


def describe_mirror(path: Path, mirror: Download) -> str:
    return f"{path.name} is the copy from the mirror {mirror.url}. {mirror.description}".rstrip()


def _fetch_with_retries(source: Download, path: Path) -> None:
    """Raise _TransferError if the last attempt fails, and OSError if `path` cannot be written."""
    for delay in (*RETRY_DELAYS_SECONDS, None):
        try:
            return _fetch_once(source, path)
        except _TransferError as error:
            if delay is None or not error.retryable:
                raise
            progress.log_info(f"Download failed: {error}. Retrying in {delay:g} s.")
            time.sleep(delay)


def _fetch_once(source: Download, path: Path) -> None:
    try:
        with progress.track_stage("Fetching", source.size, "bytes") as stage:
            downloader = pooch.HTTPDownloader(
                progressbar=_ProgressAdapter(stage), chunk_size=_CHUNK_BYTES, timeout=TIMEOUT_SECONDS
            )
            downloader(source.url, path, None)
    except (OSError, ValueError) as error:
        # The exceptions of Requests are OSErrors with a `response` attribute. Any other errno is a disk error.
        if getattr(error, "errno", None) and not hasattr(error, "response"):
            raise
        if (response := getattr(error, "response", None)) is not None and (status := response.status_code) >= 400:
            cause = f"the server answered {status} {http.client.responses.get(status, '')}".rstrip()
            raise _TransferError(cause, retryable=status >= 500 or status in _RETRYABLE_CLIENT_STATUSES) from error
        raise _TransferError(_describe_root_cause(error)) from error
    if find_source(path, source) is not source:
        size = path.stat().st_size
        defect = "have the wrong SHA-256 checksum" if source.sha256 else "are not a valid zip"
        # Without a Content-Length, a short file is the only sign of a dropped connection.
        is_retryable = source.size is None or size < source.size
        raise _TransferError(f"the {size:,} bytes received {defect}", retryable=is_retryable)


def _describe_root_cause(error: BaseException) -> str:
    """Describe the socket's exception, which Requests and urllib3 wrap in several of their own."""
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    prefix = "the proxy failed: " if any(type(cause).__name__ == "ProxyError" for cause in causes) else ""
    for cause in causes:
        match cause:
            case ssl.SSLCertVerificationError():
                return (
                    f"{prefix}the TLS certificate is not trusted ({cause.verify_message}; "
                    "REQUESTS_CA_BUNDLE sets the trusted certificate authorities)"
                )
            case TimeoutError():
                return f"{prefix}the connection timed out after {TIMEOUT_SECONDS:g} s without data"
            case socket.gaierror():
                return f"{prefix}the host name cannot be resolved ({cause.strerror})"
            case ConnectionRefusedError():
                return f"{prefix}the connection was refused"
            case ConnectionError() | http.client.IncompleteRead() | ssl.SSLEOFError():
                return f"{prefix}the connection was dropped before the response was complete"
    return f"{prefix}{causes[-1]}".rstrip(".")


class _ProgressAdapter:
    """Adapts a Stage to the tqdm interface that Pooch calls."""

    def __init__(self, stage: progress.Stage) -> None:
        self.total = 0
        self._stage = stage

    def update(self, amount: int) -> None:
        self._stage.describe("", total=self.total)
        self._stage.advance(amount)

    def reset(self) -> None:
        """Ignore later updates: after the last chunk, Pooch calls this and then reports the total size again."""
        self._stage = progress.Stage()

    def close(self) -> None:
        """The stage is closed by its context manager."""
