"""What record --otlp sends, against servers that apply the rules of Elastic and of Pyroscope."""

import re
from collections import Counter
from pathlib import Path

import pytest
from format_tools import write
from harness import report, truestack
from otlp_tools import (
    Answer,
    attributes_of,
    backend,
    environment,
    profiles_of,
    resource_of,
    stacks_of,
    type_of,
    weight_of,
)
from recording import python, ready, script, state_of, wait_until

# Two processes with many stacks, the collector's marker, and some sleep.
PROGRAM = """
    import gc, os, time

    def descend(depth):
        if depth:
            return descend(depth - 1)
        end = time.process_time() + 0.005
        while time.process_time() < end: pass
        gc.collect()  # never_sent

    child = os.fork()
    for depth in range(20):
        descend(depth)
    time.sleep(0.05)
    if child:
        os.wait()
"""


class Elastic:
    """As the Collector's Elasticsearch exporter, in serializeprofiles/transform.go."""

    def __init__(self):
        self.stored = 0

    def __call__(self, message):
        tables = message.dictionary
        for profile in profiles_of(message):
            if type_of(profile, tables) != ["samples", "count", "cpu", "nanoseconds"]:
                return Answer(400, body=b"expected period type cpu")
            for location in tables.location_table[1:]:
                frame_type = attributes_of(location, tables).get("profile.frame.type")
                if frame_type not in ("cpython", "native", "kernel"):
                    return Answer(400, body=b"failed to get 'profile.frame.type'")
            for sample in profile.samples:
                for i, _ in enumerate(sample.timestamps_unix_nano):
                    self.stored += sample.values[i] if i < len(sample.values) else 1
        return Answer(200)


class Pyroscope:
    """As pkg/ingester/otlp and pkg/validation: profiles are stored in turn until one is refused."""

    def __init__(self, most_rows=16_000):
        self.most_rows = most_rows
        self.profiles = {}

    @property
    def stored(self):
        return sum(self.profiles.values())

    def __call__(self, message):
        for resource in message.resource_profiles:
            (profile,) = resource.scope_profiles[0].profiles
            labels = {k: v for k, v in resource_of(resource).items() if isinstance(v, str)}
            name = type_of(profile, message.dictionary)[2]
            if not re.fullmatch(r"\w+", name):
                return Answer(400, body=b"invalid metric name")
            if any(len(sample.values) > 1 for sample in profile.samples):
                return Answer(400, body=b"sample values length mismatch")
            if len(profile.samples) > self.most_rows:
                text = (
                    f"the profile with labels '{labels}' exceeds the samples count limit "
                    f"(max_profile_stacktrace_samples, actual: {len(profile.samples)}, "
                    f"limit: {self.most_rows})\n"
                )
                return Answer(400, {"Content-Type": "text/plain"}, text.encode())
            # Its querier shows one profile for each series and millisecond.
            key = name, str(labels), profile.time_unix_nano // 1_000_000
            self.profiles.setdefault(key, sum(map(weight_of, profile.samples)))
        return Answer(200)


def record(rule, *options):
    """Returns the messages and standard error."""
    with backend(rule=rule) as server:
        command = ["record", "-r", "500", "-o", "rolled", "--otlp", server.url, *options]
        env = environment(OTEL_EXPORTER_OTLP_TIMEOUT="60000")
        done = truestack(*command, "--", python(), script(PROGRAM), env=env)
    return [request.message for request in server.requests], done.stderr


def saved(mode="cpu"):
    return report(*Path("rolled").glob("*.truestack"), "--mode", mode)["total"]


@pytest.mark.parametrize("kind", [Elastic, Pyroscope])
def test_a_backend_stores_each_cpu_sample_once(kind):
    store = kind()
    messages, errors = record(store)
    assert 0 < store.stored == saved() < saved("wall")
    assert re.search(rf"Sent 1 period .* with {store.stored:,} cpu samples", errors)
    assert any("[gc]" in message.dictionary.string_table for message in messages)
    for profile in (p for message in messages for p in profiles_of(message)):
        span = range(profile.time_unix_nano, profile.time_unix_nano + profile.duration_nano)
        assert all(time in span for s in profile.samples for time in s.timestamps_unix_nano)
    sent = [message.SerializeToString() for message in messages]
    assert not any(b"never_sent" in message for message in sent)
    ours = report(*(write(f"sent{i}", message) for i, message in enumerate(sent)))
    assert (ours["mode"], ours["total"]) == ("cpu", store.stored)


@pytest.mark.parametrize("mode", ["wall", "gil-wait"])
def test_pyroscope_stores_a_chosen_mode(mode):
    store = Pyroscope()
    _, errors = record(store, "--mode", mode)
    assert {name for name, *_ in store.profiles} == {mode.replace("-", "_")}
    assert store.stored == saved(mode)
    assert "not sent" not in errors


def test_what_is_refused_as_too_large_arrives_in_parts():
    store = Pyroscope(most_rows=5)
    messages, errors = record(store)
    assert store.stored == saved()
    assert len(store.profiles) > 2
    assert len({p.profile_id for m in messages for p in profiles_of(m)}) == len(messages)
    assert "not sent" not in errors


def test_a_part_that_cannot_be_sent_is_counted_and_the_rest_arrives():
    taken = Counter()

    def refuse_sleep(message):
        stacks = stacks_of(message, "truestack.state")
        if any(state == "sleep" for state, _ in stacks):
            return Answer(413, body=b"<html>Request Entity Too Large</html>")
        taken.update(stacks)
        return Answer(200)

    _, errors = record(refuse_sleep, "--mode", "wall")
    missing = saved("wall") - sum(taken.values())
    assert f"1 period was sent only in part, without {missing:,} samples" in errors
    assert "HTTP 413 (<html>Request Entity Too Large</html>)" in errors
    assert "Sent 0 periods" in errors


def test_splitting_ends_when_everything_is_refused():
    messages, errors = record(Pyroscope(most_rows=0))
    assert re.search(r"HTTP 400 \(the profile .* limit: 0\)\)", errors)
    assert f"1 period was dropped unsent, with {saved():,} samples" in errors
    assert len(messages) < 50


def test_an_idle_service_sends_an_empty_profile():
    with ready(python(), "-c", "print(flush=True); input()") as idle, backend() as server:
        wait_until(lambda: state_of(idle.pid) == "S")
        options = ["-p", idle.pid, "--engine", "peek", "-d", "300ms", "--otlp", server.url]
        truestack("record", *options, env=environment())
    (request,) = server.requests
    assert stacks_of(request.message) == {}
    assert resource_of(request.message.resource_profiles[0])["process.pid"] == idle.pid
