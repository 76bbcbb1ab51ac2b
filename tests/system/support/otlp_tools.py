"""An OTLP/HTTP server on loopback, and a decoder made of OpenTelemetry's own classes."""

import contextlib
import gzip
import os
import socket
import threading
import time
from collections import Counter, namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import (
    ExportProfilesServiceRequest,
)

Request = namedtuple("Request", "time path headers message")
Answer = namedtuple("Answer", "status headers body", defaults=[{}, b""])


def environment(**settings):
    """Without the machine's proxy and OpenTelemetry settings, which could send data elsewhere."""
    ours = {k: v for k, v in os.environ.items() if "OTEL_" not in k and "proxy" not in k.lower()}
    return {**ours, **settings}


@contextlib.contextmanager
def backend(*answers, tls=None, rule=lambda _: Answer(200)):
    """Gives the answers in turn, then those of `rule(message)`. The answer None never comes."""
    waiting = list(answers)
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.headers["Content-Encoding"] == "gzip":
                body = gzip.decompress(body)
            message = ExportProfilesServiceRequest.FromString(body)
            server.requests.append(Request(time.monotonic(), self.path, self.headers, message))
            answer = waiting.pop(0) if waiting else rule(message)
            if answer is None:
                closing.wait()
                self.close_connection = True
                return
            self.send_response(answer.status)
            for name, value in {**answer.headers, "Content-Length": len(answer.body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.requests = []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            closing.set()
            server.shutdown()


@contextlib.contextmanager
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def plain(value):
    return getattr(value, value.WhichOneof("value"))


def resource_of(resource_profiles):
    return {a.key: plain(a.value) for a in resource_profiles.resource.attributes}


def profiles_of(message):
    return [p for r in message.resource_profiles for s in r.scope_profiles for p in s.profiles]


def attributes_of(row, tables):
    attributes = (tables.attribute_table[i] for i in row.attribute_indices)
    return {tables.string_table[a.key_strindex]: plain(a.value) for a in attributes}


def type_of(profile, tables):
    types = profile.sample_type, profile.period_type
    return [tables.string_table[i] for t in types for i in (t.type_strindex, t.unit_strindex)]


def weight_of(sample):
    return sum(sample.values) if sample.values else len(sample.timestamps_unix_nano)


def stacks_of(message, key="thread.name"):
    """Weights by (a sample's attribute, function names from the outermost)."""
    tables = message.dictionary
    text = tables.string_table
    weights = Counter()
    for sample in (s for profile in profiles_of(message) for s in profile.samples):
        values = attributes_of(sample, tables)
        names = [
            text[tables.function_table[line.function_index].name_strindex]
            for index in tables.stack_table[sample.stack_index].location_indices
            for line in tables.location_table[index].lines
        ]
        weights[values.get(key), ";".join(reversed(names))] += weight_of(sample)
    return weights
