"""The otlp format and record --otlp, against OpenTelemetry's classes and a server on loopback."""

import base64
import contextlib
import platform
import re
import socket
import ssl
import subprocess
import threading
from pathlib import Path

import harness
import pytest
from format_tools import ROWS, convert, rows, write
from harness import report, truestack
from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import (
    ExportProfilesServiceResponse,
)
from opentelemetry.proto.profiles.v1development.profiles_pb2 import ProfilesData
from otlp_tools import (
    Answer,
    backend,
    closed_port,
    environment,
    profiles_of,
    resource_of,
    stacks_of,
)
from recording import python, ready, started, state_of, wait_until

SLEEPER = "import sys\ndef nap():\n print(flush=True); sys.stdin.read()\nnap()"
# So that a busy machine is not taken for a slow backend.
PATIENT = {"OTEL_EXPORTER_OTLP_TIMEOUT": "60000"}


@pytest.fixture(scope="module")
def sleeper():
    with ready(python(), "-c", SLEEPER, "--password=secret") as process:
        wait_until(lambda: state_of(process.pid) == "S")
        yield process


def send(target, url, *options, status=0, **settings):
    """Records one period, unless the options say otherwise. Returns standard error."""
    command = ["record", "-p", target.pid, "--engine", "peek", "-d", "300ms", "--otlp", url]
    command += ["--mode", "wall"]
    env = environment(**{**PATIENT, **settings})
    return truestack(*command, *options, status=status, env=env).stderr


def test_opentelemetry_reads_our_file():
    data = ProfilesData.FromString(Path(convert(write("in", ROWS), "otlp")).read_bytes())
    assert stacks_of(data) == {
        ("Main", "<module>;main;größe"): 40,
        ("Main", "<module>;main;fib;fib"): 25,
        ("Main", "<module>;main;fib"): 5,
        ("工人 1", "run;even;odd;even"): 17,
        ("工人 1", "run;größe;memcpy"): 13,
    }
    tables = [table for _, table in data.dictionary.ListFields()]
    assert len(tables) == 7
    for table in tables:
        encoded = [
            row.encode() if isinstance(row, str) else row.SerializeToString() for row in table
        ]
        assert encoded[0] == b""
        assert len(set(encoded)) == len(encoded)
    assert rows(write("theirs", data.SerializeToString())) == rows("in")


def test_we_read_a_file_whose_markers_have_no_frame_type():
    data = ProfilesData.FromString(
        Path(convert(write("in", "main (app.py:1);[gc] 3\n"), "otlp")).read_bytes()
    )
    (marker,) = (row for row in data.dictionary.location_table if len(row.attribute_indices) == 2)
    marker.ClearField("attribute_indices")
    assert (
        report(write("older", data.SerializeToString()))["functions"] == report("in")["functions"]
    )


def test_we_read_a_file_from_another_writer(shared):
    path = shared / "corpus/others/made-otlp.pb"
    theirs = stacks_of(ProfilesData.FromString(path.read_bytes()))
    ours = report(path)
    assert (ours["format"], ours["period_ns"]) == ("otlp", 1_000_000)
    assert ours["total"] == sum(theirs.values())


def test_each_period_arrives_as_it_was_saved(sleeper):
    with backend() as server:
        errors = send(
            *(sleeper, server.url, "--every", "100ms", "-o", "rolled"),
            OTEL_SERVICE_NAME="shop",
            OTEL_RESOURCE_ATTRIBUTES="service.name=other, team=a%2Cb",
            OTEL_EXPORTER_OTLP_PROFILES_HEADERS="authorization=Bearer%20key",
        )
    saved = [total for p in sorted(Path("rolled").glob("pid*")) if (total := report(p)["total"])]
    assert f"Sent {len(saved)} period" in errors
    assert [stacks_of(r.message, "truestack.state") for r in server.requests] == [
        {("io", "<module>;nap"): total} for total in saved
    ]
    first = server.requests[0]
    assert first.path == "/v1development/profiles"
    assert first.headers["Content-Type"] == "application/x-protobuf"
    assert first.headers["Authorization"] == "Bearer key"
    assert (
        resource_of(first.message.resource_profiles[0]).items()
        >= {
            "service.name": "shop",
            "team": "a,b",
            "host.name": platform.node(),
            "process.pid": sleeper.pid,
            "process.runtime.name": "cpython",
        }.items()
    )
    assert b"secret" not in first.message.SerializeToString()
    (profile,) = profiles_of(first.message)
    assert (profile.duration_nano, profile.period) == (100_000_000, 10_000_000)


def test_the_environment_gives_the_url_and_the_compression(sleeper):
    with backend() as server:
        settings = {"ENDPOINT": f"{server.url}/base", "PROFILES_COMPRESSION": "none"}
        send(sleeper, "env", **{f"OTEL_EXPORTER_OTLP_{k}": v for k, v in settings.items()})
        assert "nothing is sent" in send(sleeper, server.url, OTEL_SDK_DISABLED="true")
    (request,) = server.requests
    assert request.path == "/base/v1development/profiles"
    assert "Content-Encoding" not in request.headers
    assert list(Path().iterdir()) == []


def test_retries_wait_as_long_as_they_are_told(sleeper):
    with backend(Answer(503), Answer(429, {"Retry-After": "2"})) as server:
        errors = send(sleeper, server.url)
    first, second, third = server.requests
    assert first.message == second.message == third.message
    assert second.time - first.time >= 0.25
    assert third.time - second.time >= 2
    assert "HTTP 503" in errors
    assert "Sent 1 period" in errors
    assert "dropped" not in errors


@pytest.mark.parametrize("status", [400, 500])
def test_other_refusals_are_not_retried(sleeper, status):
    with backend(Answer(status, body=b"\x12\x07bad\x1b[2J")) as server:
        errors = send(sleeper, server.url, status=2)
    (request,) = server.requests
    assert rf"HTTP {status} (bad\x1b[2J)" in errors
    samples = sum(stacks_of(request.message).values())
    assert f"1 period was dropped unsent, with {samples} sample" in errors


def test_a_partial_success_is_reported_and_not_retried(sleeper):
    body = ExportProfilesServiceResponse(
        partial_success={"rejected_profiles": 1, "error_message": "too old"}
    )
    with backend(Answer(200, body=body.SerializeToString())) as server:
        errors = send(sleeper, server.url)
    assert len(server.requests) == 1
    assert re.search(r"rejected 1 profile .*\(too old\)", errors)


def test_an_absent_backend_is_reported_without_its_password(sleeper):
    with closed_port() as url:
        url = url.replace("//", "//user:secret/secret#secret?secret@")
        errors = send(sleeper, url, "-o", "rolled", OTEL_EXPORTER_OTLP_PROFILES_TIMEOUT="300")
    assert "1 period was dropped unsent" in errors
    assert "Saved 1 file" in errors
    assert "secret" not in errors


def test_the_applications_settings_never_keep_it_from_starting():
    settings = {
        "OTEL_EXPORTER_OTLP_TIMEOUT": "2.5",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "deflate",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
        "OTEL_EXPORTER_OTLP_HEADERS": "no-value",
        "OTEL_EXPORTER_OTLP_CLIENT_KEY": "missing.pem",
        "OTEL_RESOURCE_ATTRIBUTES": "team=a,b",
    }
    with backend() as server:
        env = environment(**settings, OTEL_EXPORTER_OTLP_ENDPOINT=server.url)
        program = f"import os; print([os.environ[name] for name in {list(settings)}])"
        done = truestack("record", "--otlp", "env", "--", python(), "-c", program, env=env)
    assert done.stdout == f"{list(settings.values())}\n"
    assert set(re.findall(r"(OTEL_\w+) is ignored", done.stderr)) == set(settings)


def test_a_timeout_names_its_variable(sleeper):
    with backend(None) as server:
        errors = send(sleeper, server.url, status=2, OTEL_EXPORTER_OTLP_PROFILES_TIMEOUT="200")
    assert "raise OTEL_EXPORTER_OTLP_PROFILES_TIMEOUT" in errors


def test_the_applications_key_goes_only_to_its_own_backend(sleeper):
    with backend() as theirs, backend(Answer(401)) as ours:
        settings = {"ENDPOINT": theirs.url, "HEADERS": "api-key=hunter2"}
        settings = {f"OTEL_EXPORTER_OTLP_{k}": v for k, v in settings.items()}
        errors = send(sleeper, ours.url, status=2, **settings)
        send(sleeper, theirs.url, **settings)
    assert [r.headers["api-key"] for r in ours.requests + theirs.requests] == [None, "hunter2"]
    assert "OTEL_EXPORTER_OTLP_HEADERS is ignored" in errors
    assert "credentials in OTEL_EXPORTER_OTLP_PROFILES_HEADERS" in errors
    assert "hunter2" not in errors


def test_secrets_arrive_whole_and_their_echo_is_hidden(sleeper):
    basic = base64.b64encode(b"alice:open/se#sa?me").decode()
    echo = f"no: open/se#sa?me, {basic}, hunter2\n/in?key=tiger99 \x1b[2J"
    with backend(Answer(403, body=echo.encode())) as server:
        url = server.url.replace("//", "//alice:open/se#sa?me@") + "/in?key=tiger99"
        errors = send(sleeper, url, status=2, OTEL_EXPORTER_OTLP_PROFILES_HEADERS="key=hunter2")
    (request,) = server.requests
    assert (request.path, request.headers["Authorization"]) == ("/in?key=tiger99", f"Basic {basic}")
    assert rf"{server.url}/in: HTTP 403 (no: ***, ***==, *** /in?key=*** \x1b[2J)" in errors


def test_libcurl_does_not_show_the_password_of_a_proxy(sleeper):
    with closed_port() as url:
        proxy = url.replace("//", "//user:sesame/sesame@")
        settings = {"http_proxy": proxy, "OTEL_EXPORTER_OTLP_PROFILES_TIMEOUT": "200"}
        errors = send(sleeper, url, status=2, **settings)
    assert "was not sent" in errors
    assert "sesame" not in errors


def test_a_grpc_port_is_recognised(sleeper):
    def greet_as_http2():
        with listener.accept()[0] as connection:
            connection.sendall(bytes.fromhex("000006 04 00 00000000 0005 00004000"))
            while connection.recv(65536):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=greet_as_http2, daemon=True).start()
        without_tls = send(sleeper, f"http://127.0.0.1:{listener.getsockname()[1]}", status=2)
    # gRPC's own status is in a header, so even a 200 is no success.
    with backend(Answer(200, {"Content-Type": "application/grpc", "grpc-status": 12})) as server:
        in_http = send(sleeper, server.url, status=2)
    for errors in without_tls, in_http:
        assert re.search("is for gRPC.*HTTP port, usually 4318", errors)


def test_a_hung_backend_fills_a_bounded_queue_while_recording_goes_on(sleeper):
    options = ["-p", sleeper.pid, "--engine", "peek", "-r", "100", "--every", "100ms", "-o", "out"]
    env = environment(OTEL_EXPORTER_OTLP_TIMEOUT="0")
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(backend(None))
        command = [harness.TRUESTACK, "record", *options, "--otlp", server.url]
        profiler = stack.enter_context(started(*command, stderr=subprocess.PIPE, env=env))
        assert "the queue is full" in profiler.stderr.readline()
        assert len(server.requests) == 1
        assert len(list(Path("out").glob("pid*"))) > 60


def test_tls_needs_a_trusted_certificate_and_can_show_one(sleeper):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem "
        "-out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(command.split(), check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    tls.load_verify_locations("cert.pem")
    tls.verify_mode = ssl.CERT_REQUIRED
    with backend(tls=tls) as server:
        assert "OTEL_EXPORTER_OTLP_CERTIFICATE" in send(sleeper, server.url, status=2)
        assert server.requests == []
        send(
            *(sleeper, server.url),
            OTEL_EXPORTER_OTLP_CERTIFICATE="cert.pem",
            OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE="cert.pem",
            OTEL_EXPORTER_OTLP_CLIENT_KEY="key.pem",
        )
    assert len(server.requests) == 1


def test_the_environment_outlasts_the_libraries_that_read_it_at_exit():
    """Here freed memory is overwritten at once."""
    poison = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165"}
    with backend() as server:
        options = ["--engine", "timer", "--otlp", server.url]
        command = [harness.python("3.13"), "-c", "sum(range(3_000_000))"]
        truestack("record", *options, "--", *command, env={**environment(), **poison})
    assert server.requests
