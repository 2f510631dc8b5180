"""The fetch command, against a test HTTP server on loopback."""

import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import requests


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            http_server.requests.append(self.path)
            self.send_response(http_server.status)
            self.send_header("Content-Length", str(len(http_server.body) + http_server.missing_bytes))
            self.end_headers()
            self.wfile.write(http_server.body)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http_server:
        http_server.requests, http_server.status, http_server.missing_bytes, http_server.body = (
            [],
            200,
            0,
            b"",
        )
        threading.Thread(target=http_server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("CFDUCK_MIRROR", f"http://127.0.0.1:{http_server.server_port}")
        monkeypatch.setenv("CFDUCK_CACHE", "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield http_server
        http_server.shutdown()


def test_fetch_loads_prints_license_terms_and_caches(cli, server, data):
    server.body = (data / "ml-latest-small.zip").read_bytes()
    result = cli("fetch", "ml-latest-small", "--no-build")
    assert "100,836 loaded" in result.out
    assert "GroupLens" in result.err
    cli("fetch", "ml-latest-small", fails="already has ratings")
    cli("fetch", "ml-latest-small", "--replace", "--no-build")
    assert server.requests == ["/ml-latest-small.zip"]


def create_zip(write_file, directory):
    write_file(
        "userId,movieId,rating,timestamp\n" + "".join(f"{n},1,5,900000000\n" for n in range(50)),
        f"source/{directory}/ratings.csv",
    )
    write_file("movieId,title,genres\n1,Heat (1995),Crime\n", f"source/{directory}/movies.csv")
    return Path(shutil.make_archive("ml", "zip", "source", directory)).read_bytes()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"missing_bytes": 10}, "was truncated"),
        ({"body": b"<html>"}, "is not ml-latest"),
        ({"status": 404}, "404"),
    ],
)
def test_failed_download_leaves_no_files(cli, server, write_file, fault, message):
    server.body = create_zip(write_file, "ml-latest-small")
    vars(server).update(fault)
    cli("fetch", "ml-latest-small", fails=message)
    assert list(Path("cache").iterdir()) == []
    assert not Path("cfduck.duckdb").exists()


@pytest.mark.parametrize(
    ("name", "directory"), [("ml-100k", "ml-100k"), ("ml-32m", "ml-32m"), ("ml-latest-small", "ml-32m")]
)
def test_zip_with_unexpected_content_is_rejected(cli, server, write_file, name, directory):
    server.body = create_zip(write_file, directory)
    cli("fetch", name, fails=f"is not {name}")
    assert list(Path("cache").iterdir()) == []


def test_corrupt_zip_is_neither_cached_nor_loaded(cli, server, write_file):
    content = create_zip(write_file, "ml-latest-small")
    offset = content.index(b"ratings.csv") + 30
    server.body = corrupt_content = content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]
    cli("fetch", "ml-latest-small", fails="is damaged")
    write_file(corrupt_content, "cache/ml-latest-small.zip")
    server.body = content
    assert "50 loaded" in cli("fetch", "ml-latest-small", "--no-build").out


def test_expired_certificate_error_suggests_mirror(cli, server, monkeypatch):
    def raise_ssl_error(*_, **__):
        raise requests.exceptions.SSLError("certificate has expired")

    monkeypatch.setattr(requests, "get", raise_ssl_error)
    message = cli("fetch", "ml-1m", fails="certificate").err
    assert ("--mirror" in message, "offline" in message) == (True, False)


def test_refused_connection_and_unknown_data_set_are_reported(cli, server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        cli(
            "fetch",
            "ml-1m",
            "--mirror",
            f"http://127.0.0.1:{unused.getsockname()[1]}",
            fails="Check the network connection",
        )
    cli("fetch", "ml-2m", fails="Choose from: ml-latest-small")
