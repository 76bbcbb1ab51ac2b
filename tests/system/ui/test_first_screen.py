"""What one command says about programs on real frameworks."""

import os
import re
import sys
from pathlib import Path

import harness
import pytest
import truestack as package
from harness import truestack
from recording import BURN, OUT, launch, script


@pytest.fixture(autouse=True)
def _whole_lines(monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")


def on_framework(source, *options):
    folder = harness.CACHE / "tools/frameworks"
    if not (folder / "installed").exists():
        harness.missing("Django, FastAPI and Flask (tests/tools.sh)")
    environment = {**os.environ, "PYTHONPATH": str(folder / "site-packages")}
    # With bytecode, only the first run spends seconds on imports.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [harness.python("3.13"), script(BURN + source)]
    return launch(*command, options=options, env=environment).stderr


def entries(*options):
    groups = harness.report(OUT, "--by", "entry", *options)["groups"]
    return {group["name"]: group for group in groups}


def test_flask_has_its_views_and_its_one_long_wait():
    summary = on_framework("""
        from flask import Flask
        app = Flask(__name__)

        def logged(environ, start_response, inner=app.wsgi_app):
            burn(0.002)
            return inner(environ, start_response)

        app.wsgi_app = logged

        @app.get("/orders")
        def orders():
            burn(0.03)
            return ""

        @app.get("/price/<int:n>")
        def price(n):
            time.sleep(0.4 if n == 5 else 0.002)
            return ""

        for n in range(10):
            app.test_client().get("/orders")
            app.test_client().get(f"/price/{n}")
    """)
    found = entries()
    assert set(found) == set(entries("--fold-libraries")) == {"orders", "price"}
    assert found["orders"]["on_cpu"] > 5 * found["price"]["on_cpu"]
    assert re.search(r"% .* orders +burn \(app.py:5\) +while time.thread_time", summary)
    assert re.search(r"Longest wait: price \(app.py:\d+\) slept for", summary)
    longest = harness.report(OUT)["long_waits"][0]
    assert longest["times"] == 1
    assert longest["duration_ns"] > 0.35e9 or longest["at_least"]
    by_api = {entry.name: (entry.line, entry.total) for entry in package.load(OUT).entries}
    assert by_api == {name: (group["line"], group["total"]) for name, group in found.items()}


def test_django_has_its_views_behind_middleware_and_decorators():
    on_framework("""
        import django
        from django.conf import settings
        from django.http import HttpResponse
        from django.template import Context, Engine
        from django.test import Client
        from django.urls import path
        from django.views import View

        def tenant(get_response):
            def choose(request):
                return get_response(request)
            return choose

        def audited(view):
            def check(request):
                return view(request)
            return check

        class Book:
            def title(self):
                burn(0.1)

        @audited
        def books(request):
            page = Engine().from_string("{{ book.title }}")
            return HttpResponse(page.render(Context({"book": Book()})))

        class Cart(View):
            def get(self, request):
                burn(0.1)
                return HttpResponse()

        urlpatterns = [path("books", books), path("cart", Cart.as_view())]
        settings.configure(
            ROOT_URLCONF=__name__, MIDDLEWARE=["__main__.tenant"], ALLOWED_HOSTS=["*"]
        )
        django.setup()
        for page in ("/books", "/cart"):
            assert Client().get(page).status_code == 200
    """)
    assert set(entries()) == {"books", "Cart.get"}


def test_fastapi_blames_the_innermost_await_and_not_the_middleware():
    source = """
        import asyncio
        from fastapi import FastAPI
        app = FastAPI()

        @app.middleware("http")
        async def timing(request, call_next):
            return await call_next(request)

        async def stock():
            await asyncio.sleep(0.6)

        @app.get("/item")
        async def item():
            await asyncio.gather(stock())

        async def ignore(message):
            pass

        scope = dict(type="http", method="GET", path="/item", headers=[], query_string=b"")
        asyncio.run(app(scope, asyncio.Queue().get, ignore))
    """
    summary = on_framework(source, "--tasks")
    assert re.search(r"Most of your awaiting .* in stock \(app.py:\d+\), in asyncio.sleep", summary)
    assert re.search(r"task-s +item", summary)
    assert "timing" not in summary


def test_a_suite_has_its_tests_and_fixtures():
    source = """
        import asyncio, pytest
        burn(0.1)

        @pytest.fixture
        def database():
            burn(0.1)

        def test_slow(database):
            burn(0.2)

        def test_async():
            async def step():
                time.sleep(0.005)
            asyncio.run(step())
    """
    tests = script(BURN + source, "test_app.py")
    runner = [Path(sys.executable).with_name("pytest"), "-p", "no:cacheprovider", tests]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    summary = launch(*runner, env=environment).stderr
    found = entries()
    assert set(found) - {"test_async"} == {"[collection]", "database", "test_slow"}
    assert found["test_slow"]["on_cpu"] > found["database"]["on_cpu"]
    assert "test or fixture" in summary
    assert "bin/pytest:" not in summary
    assert "stall" not in summary.replace(os.getcwd(), "")
    own = harness.report(OUT, "--fold-libraries")["functions"]
    assert {each["file"] for each in own if each["kind"] == "python"} <= {tests, "<string>"}


def test_an_installed_program_has_its_imports_by_name_and_the_next_step_works():
    tool = Path("lib/site-packages/tool")
    (tool / "parts").mkdir(parents=True)
    script(BURN + "        burn(0.5)\n", tool / "parts/slow.py")
    script("import tool.parts.slow\n", tool / "__main__.py")
    environment = {**os.environ, "PYTHONPATH": str(tool.parent.resolve())}
    summary = launch(harness.python("3.12"), "-m", "tool", env=environment).stderr
    assert re.search(r"Imports took .*: tool.parts.slow ", summary)
    assert re.search(r"parts/slow.py:5 +burn +while time", summary)
    assert "importlib" not in summary.partition("Next, ")[0]

    next_step = summary.splitlines()[-1].partition(": truestack ")[2].split()
    assert re.search(r"[├└] import tool.parts.slow .*\n.*[├└] burn ", truestack(*next_step).stdout)
    result = harness.report(OUT, "--tree", "--focus", "import tool.parts.slow")
    assert "_find_and_load" in {each["name"] for each in result["functions"]}
    assert [node["at_line"] for node in result["tree"] if node["name"] == "burn"] == [5]


def test_many_short_waits_are_never_one_long_one(each_engine):
    source = """
        import time
        lengths = []
        for _ in range(60):
            start = time.monotonic()
            time.sleep(0.01)
            lengths.append(time.monotonic() - start)
        print(max(lengths))
    """
    longest_ns = 1e9 * float(launch(harness.python("3.13"), script(source)).stdout)
    for wait in harness.report(OUT)["long_waits"]:
        assert wait["duration_ns"] < 2 * longest_ns + 20e6, each_engine
