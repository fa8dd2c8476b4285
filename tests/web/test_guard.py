import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from earmark.demo import write_wav
from earmark.records.moderation import ROLES
from tests.helpers import add_settings, earmark_command, sound
from tests.web.serving import eventually, served

# A reader changes nothing and hears nothing. Only an admin adds, deletes and blocks.
FOR_REVIEWERS = ("leases", "lease", "verdicts", "appeals", "labels", "audio", "rename", "merge", "adopt", "release")


def least_role(method, path):
    if path.rpartition("/")[2] in FOR_REVIEWERS:
        return "reviewer"
    return "reader" if method == "get" or path in ("/v1/tag", "/v1/search", "/v1/matches") else "admin"


def test_every_route_refuses_a_missing_token_and_a_wrong_role(server):
    paths = server.json("GET", "/openapi.json", None)["paths"]
    routes = [(method, path, spec) for path in paths if path != "/healthz" for method, spec in paths[path].items()]
    assert {"/v1/tag", "/v1/search", "/v1/uploads/{id}", "/v1/queue", "/metrics"} < set(paths)
    revoked = server.earmark.add_token("former", "admin")
    server.earmark.revoke_token("former")
    for method, path, spec in routes:
        address = re.sub(r"\{\w+\}", "999", path)
        assert spec["security"] and spec["x-role"] == least_role(method, path), path
        assert [server(method, address, token).status_code for token in (None, "guess", revoked)] == [401] * 3, path
        for role in ROLES:
            is_refused = ROLES.index(role) < ROLES.index(spec["x-role"])
            assert (server(method, address, role).status_code == 403) == is_refused, (method, path, role)


def test_a_token_is_printed_alone_and_stored_only_as_a_hash(server):
    token = earmark_command("--home", server.earmark.home, "token", "add", "service").stdout.removesuffix("\n")
    assert server.json("GET", "/v1/me", token)["role"] == "reader"
    assert not any(token.encode() in path.read_bytes() for path in server.earmark.home.glob("catalogue*"))


def test_no_server_path_is_read_or_confirmed(server):
    [path] = [record.source for record in server.earmark.show("late")]
    for method, route in (("GET", "uploads"), ("DELETE", "uploads"), ("PUT", "blocks")):
        assert server(method, f"/v1/{route}/{path}").status_code == 404
    for route in ("search", "matches", "audio", "history"):
        assert server("GET", f"/v1/{route}", params={"id": path}).status_code == 404
    assert server("POST", "/v1/tag", data={"file": path}).status_code == 422
    for name, text in ((path, b"x"), ("a.mp4", f"ffconcat version 1.0\nfile '{path}'".encode())):
        assert server("POST", "/v1/tag", file=(name, text)).json()["status"] == "failed"
    assert server("GET", "/page/%2e%2e/app.py").status_code == 404


def test_limits_are_met_before_the_body_has_come(moderated, tmp_path):
    add_settings(moderated.home, "max_body_mb = 0.2\nmax_duration_s = 3\nmax_files = 1")
    with served(moderated.home) as server:

        def started(token, header):
            connection = socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), timeout=60)
            head = f"Authorization: Bearer {token}\r\nContent-Type: multipart/form-data; boundary=b\r\n{header}"
            connection.sendall(f"POST /v1/tag HTTP/1.1\r\nHost: a\r\n{head}\r\n\r\n".encode())
            return connection

        token, short = server.tokens["reader"], write_wav(tmp_path / "short.wav", sound("siren", 3))
        for who, status in ((token, b"413"), ("guess", b"401")):
            with started(who, "Content-Length: 1000000000") as connection:
                assert connection.recv(12).endswith(status)
        with started(token, "Transfer-Encoding: chunked") as connection:
            eventually(lambda: "earmark_files_in_hand 1" in server("GET", "/metrics").text)
            busy = server("POST", "/v1/tag", file=short)
            assert (busy.status_code, busy.headers["Retry-After"]) == (429, "1")
            part = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' + bytes(210_000)
            connection.sendall(b"%x\r\n%s\r\n" % (len(part), part))
            assert connection.recv(12).endswith(b"413")
        for route in ("tag", "search", "matches", "uploads"):
            long = server("POST", f"/v1/{route}", file=write_wav(tmp_path / "long.wav", sound("siren", 4)))
            assert (long.status_code, "limit of 3 seconds" in long.json()["error"]["message"]) == (413, True)
        assert server.json("POST", "/v1/tag", file=short)["status"] == "ok"


@pytest.mark.parametrize("arguments", [["--port", "{port}"], ["--host", "192.0.2.1"]])
def test_an_address_that_cannot_be_had_is_a_clear_error(server, arguments):
    filled = [each.format(port=server.url.rpartition(":")[2]) for each in arguments]
    result = earmark_command("--home", server.earmark.home, "serve", *filled)
    assert (result.returncode, result.stderr.startswith("Error: Cannot listen on")) == (1, True)


def test_schemathesis_finds_no_server_error(server, tmp_path):
    """It is told of real ids, or it would get no further than 404."""
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"query.id" = "late"\n"path.item" = 1\n')
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance,content_type_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--checks", checks]
    command += ["--header", f"Authorization: Bearer {server.tokens['admin']}", "--seed", "1", "--max-examples", "15"]
    result = subprocess.run([*command, "--phases", "coverage,fuzzing"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:]
    assert 'status="200"' in server("GET", "/metrics").text


def test_the_frameworks_own_documentation_pages_are_not_served(server):
    assert [server("GET", path).status_code for path in ("/docs", "/redoc")] == [404, 404]
