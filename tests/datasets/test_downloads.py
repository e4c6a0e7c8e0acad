"""Downloads, against a server on the loopback address."""

import errno
import hashlib
import io
import json
import re
import shutil
import socket
import ssl
import subprocess
import threading
import zipfile
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import glovekit as gk
from glovekit.datasets import downloads, transfer
from glovekit.datasets.catalog import CATALOG, EVALUATION_SETS, Download
from glovekit.errors import DownloadError, MissingFileError, OutputError, OutputExistsError, SettingsError

PUBLISHED = dict(CATALOG)
ATTEMPT_COUNT = len(transfer.RETRY_DELAYS_SECONDS) + 1


def create_zip(extra_row=""):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("1d.txt", f"a 1\n{extra_row}")
        archive.writestr("2d.txt", "a 1 2\n")
    return buffer.getvalue()


ZIP, MIRROR_ZIP = create_zip(), create_zip("<unk> 0\n")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.request_count += 1
        fault = self.server.faults.pop(0) if self.server.faults else ""
        body = MIRROR_ZIP if "mirror" in self.path else ZIP
        if fault.isdecimal() or fault == "other content":
            body = b"<html>Sign in</html>" * 100
        if fault not in ("no response", "stall"):
            self.send_response(int(fault) if fault.isdecimal() else 200)
            if fault != "half, of unknown length":
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if "half" in fault else body)
        if "stall" in fault:
            # Returns when the client disconnects.
            self.rfile.read()

    def log_message(self, *_):
        pass


@contextmanager
def start_server(tls_context=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls_context:
            server.socket = tls_context.wrap_socket(server.socket, server_side=True)
        server.request_count, server.faults = 0, []
        server.url = f"{'https' if tls_context else 'http'}://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Every catalog name, including the published ones, points to this server."""
    with start_server() as server:
        entry = Download(f"{server.url}/toy.zip", hashlib.sha256(ZIP).hexdigest(), len(ZIP))
        mirror = Download(f"{server.url}/mirror/toy.zip", hashlib.sha256(MIRROR_ZIP).hexdigest(), None, "It has <unk>.")
        entries = dict.fromkeys([*PUBLISHED, "toy"], entry)
        entries.update({f"toy.{dim}d": replace(entry, member=f"{dim}d.txt") for dim in (1, 2)})
        entries.update(unchecked=Download(entry.url, None), mirrored=replace(entry, member="1d.txt", mirror=mirror))
        monkeypatch.setattr(CATALOG, "maps", [entries])
        monkeypatch.setattr(transfer, "RETRY_DELAYS_SECONDS", (0,) * (ATTEMPT_COUNT - 1))
        monkeypatch.setenv("GLOVEKIT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


def test_file_is_fetched_once_without_output(server, tmp_path, capfd):
    assert gk.download("toy") == gk.download("toy") == tmp_path / "cache" / "toy.zip"
    assert (gk.download("toy").read_bytes(), server.request_count) == (ZIP, 1)
    assert capfd.readouterr() == ("", "")


def test_one_zip_serves_several_names(server):
    assert [gk.load(gk.download(name)).dim for name in ("toy.1d", "toy.2d", "toy.1d")] == [1, 2, 1]
    assert server.request_count == 1


@pytest.mark.parametrize(
    ("fault", "message", "request_count"),
    [
        ("404", "answered 404 Not Found", 1),
        ("403", "answered 403 Forbidden", 1),
        ("other content", "checksum", 1),
        ("503", "answered 503 Service Unavailable", ATTEMPT_COUNT),
        ("429", "answered 429", ATTEMPT_COUNT),
        ("no response", "dropped", ATTEMPT_COUNT),
        ("half", "dropped", ATTEMPT_COUNT),
        ("half, of unknown length", "checksum", ATTEMPT_COUNT),
    ],
)
def test_persistent_failure_names_cause_and_caches_nothing(server, tmp_path, fault, message, request_count):
    server.faults += [fault] * request_count
    with pytest.raises(DownloadError, match=rf"toy\.zip: .*{message}.*Try again"):
        gk.download("toy")
    assert server.request_count == request_count
    assert not any((tmp_path / "cache").iterdir())
    assert gk.download("toy").read_bytes() == ZIP


@pytest.mark.parametrize("fault", ["503", "no response", "half", "half, of unknown length"])
def test_transient_failure_is_retried_before_mirror(server, fault):
    server.faults += [fault] * (ATTEMPT_COUNT - 1)
    assert gk.download("mirrored").read_text() == "a 1\n"


@pytest.mark.parametrize("fault", ["stall", "half, then stall"])
def test_stalled_connection_times_out(server, monkeypatch, fault):
    monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", 0.05)
    server.faults += [fault] * ATTEMPT_COUNT
    with pytest.raises(DownloadError, match="timed out"):
        gk.download("toy")


def test_connection_error_is_named():
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        CATALOG["toy"] = replace(CATALOG["toy"], url=f"http://127.0.0.1:{unused_socket.getsockname()[1]}/toy.zip")
        with pytest.raises(DownloadError, match="refused"):
            gk.download("toy")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to create a certificate")
def test_untrusted_certificate_is_named_and_never_accepted(tmp_path, monkeypatch):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -subj /CN=test -addext"
    subprocess.run([*command.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    with start_server(context) as tls_server:
        for name in ("toy", "mirrored"):
            CATALOG[name] = replace(CATALOG[name], url=f"{tls_server.url}/toy.zip")
        with pytest.raises(DownloadError, match=r"certificate is not trusted \(self.signed"):
            gk.download("toy")
        with pytest.warns(gk.GlovekitWarning, match="certificate is not trusted.*mirror"):
            gk.download("mirrored")
        assert tls_server.request_count == 0
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "missing"))
        with pytest.raises(DownloadError, match="CA certificate bundle"):
            gk.download("toy")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "certificate"))
        assert gk.download("toy").read_bytes() == ZIP


@pytest.mark.parametrize("faults", [["404"], ["503"] * ATTEMPT_COUNT])
def test_mirror_is_reported_and_its_cached_copy_is_accepted(server, cli, tmp_path, faults):
    server.faults += faults
    with pytest.warns(gk.GlovekitWarning, match=rf"answered {faults[0]}.*/mirror/toy\.zip\. It has <unk>"):
        assert gk.load(gk.download("mirrored", output="data")).words == ["a", "<unk>"]
    result = cli("download", "mirrored", "-o", "data")
    assert (result.status, server.request_count) == (0, len(faults) + 1)
    assert "/mirror/toy.zip" in result.err


def test_error_names_cause_for_each_source(server):
    server.faults += ["503"] * ATTEMPT_COUNT + ["404"]
    with pytest.raises(DownloadError, match=r"\d/toy\.zip: .*503.*/mirror/toy\.zip: .*404"):
        gk.download("mirrored")


def test_member_is_validated_against_archive_on_disk(server, tmp_path):
    assert gk.download("mirrored").read_text() == "a 1\n"
    (tmp_path / "cache" / "toy.zip").write_bytes(MIRROR_ZIP)
    assert (gk.download("mirrored").read_text(), server.request_count) == ("a 1\n<unk> 0\n", 1)


@pytest.mark.parametrize("fault", ["unwritable", "full"])
def test_read_download_works_without_cache(server, tmp_path, monkeypatch, fault):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    fetch_once = transfer._fetch_once

    def fail_in_cache(source, path):
        if path.is_relative_to(tmp_path / "cache"):
            raise OSError(errno.ENOSPC, "No space left on device")
        fetch_once(source, path)

    if fault == "full":
        monkeypatch.setattr(transfer, "_fetch_once", fail_in_cache)
    else:
        (tmp_path / "cache").touch()
    assert downloads.read_download("toy", Path.read_bytes) == ZIP
    assert [path.name for path in tmp_path.rglob("*")] == ["cache"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_full_disk_is_not_retried_as_network_failure(server):
    with pytest.raises(OSError, match="No space left"):
        transfer._fetch_with_retries(CATALOG["toy"], Path("/dev/full"))
    assert server.request_count == 1


def test_corrupt_cached_zip_without_checksum_is_replaced(tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "toy.zip").write_bytes(ZIP.replace(b"a 1 2", b"a 9 2"))
    with pytest.warns(gk.GlovekitWarning, match="No checksum is known"):
        assert gk.download("unchecked").read_bytes() == ZIP


@pytest.mark.parametrize("fault", ["other content", "half, of unknown length"])
def test_unpinned_zip_is_validated_and_issues_warning(server, fault):
    server.faults += [fault] * ATTEMPT_COUNT
    with pytest.raises(DownloadError, match="not a valid zip"):
        gk.download("unchecked")
    with pytest.warns(gk.GlovekitWarning, match="No checksum is known"):
        assert gk.download("unchecked").read_bytes() == ZIP


def test_damaged_cache_is_repaired():
    gk.download("toy").write_bytes(b"damaged")
    assert gk.download("toy").read_bytes() == ZIP
    gk.download("toy.2d").write_bytes(b"a 9 9\n")
    assert gk.download("toy.2d").read_bytes() == b"a 1 2\n"


def test_existing_file_is_replaced_only_with_overwrite_and_valid_content(server, tmp_path):
    (tmp_path / "toy.zip").write_text("mine")
    with pytest.raises(OutputExistsError, match="`overwrite=True`"):
        gk.download("toy", output=tmp_path)
    server.faults += ["half"] * ATTEMPT_COUNT
    with pytest.raises(DownloadError):
        gk.download("toy", output=tmp_path, overwrite=True)
    assert (tmp_path / "toy.zip").read_text() == "mine"
    assert gk.download("toy", output=tmp_path, overwrite=True).read_bytes() == ZIP


def test_unwritable_output_is_rejected_before_fetching(server, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OutputError, match="`output`"):
        gk.download("toy", output=tmp_path / "file" / "directory")
    assert server.request_count == 0


def test_invalid_argument_never_starts_download(server):
    with pytest.raises(MissingFileError, match=r"`glovekit download glove\.6B\.50d`"):
        gk.load("glove.6B.50d.txt")
    with pytest.raises(MissingFileError):
        gk.load("toy")
    with pytest.raises(SettingsError, match="no download called"):
        gk.download(["toy"])
    with pytest.raises(MissingFileError):
        gk.count("text8")
    with pytest.raises(SettingsError, match="Did you mean 'text8'"):
        gk.download("text9")
    assert server.request_count == 0


def test_download_command_prints_only_path(cli, tmp_path):
    assert cli("download", "toy.2d").out == f"{tmp_path / 'cache' / '2d.txt'}\n"
    assert (tmp_path / json.loads(cli("download", "toy", "-o", "here", "--json").out)["path"]).read_bytes() == ZIP
    assert re.search(r"^unchecked .*no checksum known", cli("download").out, re.MULTILINE)
    assert json.loads(cli("download", "--json").out)["mirrored"]["mirror"]["url"].endswith("/mirror/toy.zip")


def test_catalog_has_unique_file_names_and_pinned_checksums():
    names = {entry.url: entry.url.rsplit("/", 1)[1] for entry in PUBLISHED.values()}
    assert len(set(names.values())) == len(names)
    for entry in (source for published in PUBLISHED.values() for source in published.sources):
        assert entry.url.startswith("https://")
        assert re.fullmatch("[0-9a-f]{64}", entry.sha256) if entry.sha256 else entry.url.endswith(".zip")


def test_evaluation_set_checksums_match_real_copies(real_data):
    contents = [path.read_bytes() for path in (real_data / "eval").iterdir()]
    real = {(hashlib.sha256(content).hexdigest(), len(content)) for content in contents}
    assert {(entry.sha256, entry.size) for entry in EVALUATION_SETS.values()} <= real


def test_evaluate_works_with_unwritable_cache(server, tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "ZIP", b"a b 1\na c 2\nb c 3\n")
    CATALOG["men"] = Download(f"{server.url}/men.txt", hashlib.sha256(ZIP).hexdigest())
    (tmp_path / "cache").touch()
    assert gk.evaluate(gk.WordVectors(list("abc"), [[1, 0], [0, 1], [1, 2]]), "men")["men"].covered == 3
