"""The source that is shown is what ran, and nothing that its target could not read."""

import json
import os
import subprocess
import textwrap
import zipfile
from pathlib import Path

import api
import harness
import pytest
from harness import report, truestack
from made_profiles import collapsed
from pages import payload_of
from recording import FEW_VERSIONS, OUT, attach, launch, python, ready, script
from users import AS_NOBODY, SYSTEM_PYTHON

LINE = '    time.sleep(0.2); word = "été"'
WORK = f"import time\ndef work():\n{LINE}\nwork()\n"
WAIT = "import sys\ndef wait():\n    print(flush=True); sys.stdin.read()\nwait()\n"


def shown(*arguments, function="work"):
    lines = report(*(arguments or [OUT]), "--lines")["lines"]
    return max((row for row in lines if row["function"] == function), key=lambda row: row["total"])[
        "source"
    ]


def everything_shown(path):
    truestack("view", path, "-o", "all.html")
    return payload_of("all.html").decode(errors="replace") + json.dumps(report(path, "--lines"))


def zipapp():
    Path("app.pyz").write_bytes(b"#!/usr/bin/env python3\n")
    with zipfile.ZipFile("app.pyz", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__main__.py", "import package.job")
        archive.writestr("package/__init__.py", "")
        archive.writestr("package/job.py", WORK)
    return ["app.pyz"]


def coding_line():
    Path("app.py").write_bytes(f"# coding: latin-1\n{WORK}".encode("latin-1"))
    return ["app.py"]


def relative_name():
    Path("service").mkdir()
    script(WORK, "service/job.py")
    script("UNRELATED = 1\n" * 9, "job.py")
    return ["-c", "import os, runpy; os.chdir('service'); runpy.run_path('job.py')"]


def folder_that_is_not_utf8():
    folder = os.fsdecode(b"caf\xe9")
    os.mkdir(folder)
    return [script(WORK, f"{folder}/app.py")]


def written_by_the_program():
    return [script(f"open('made.py', 'w', encoding='utf-8').write({WORK!r})\nimport made")]


def notebook_cell():
    return [
        script(f"""
            import linecache
            name, text = "<cell-1>", {WORK!r}
            linecache.cache[name] = (len(text), None, text.splitlines(True), name)
            exec(compile(text, name, "exec"))
        """)
    ]


def deleting_itself():
    return [script(f"{WORK}import os; os.remove(__file__); work()")]


@pytest.mark.parametrize(
    "make",
    [
        zipapp,
        coding_line,
        relative_name,
        folder_that_is_not_utf8,
        written_by_the_program,
        notebook_cell,
        deleting_itself,
    ],
)
@pytest.mark.parametrize("version", FEW_VERSIONS)
def test_a_recording_has_the_source_that_ran(version, make, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    launch(harness.python(version), *make(), errors="replace")
    for path in Path().rglob("*.py*"):
        if path.is_file():
            path.write_text("edited = True\n" * 9)
    assert shown() == LINE


@pytest.mark.parametrize(
    "make", [zipapp, coding_line, relative_name, folder_that_is_not_utf8, written_by_the_program]
)
def test_a_count_has_it_too(make, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    truestack("count", "-o", OUT, "--", python(), *make(), errors="replace")
    assert shown() == LINE


def test_each_engine_and_each_rolled_file_has_it(each_engine):
    options = ["--engine", each_engine, "--every", "100ms", "-o", "rolled"]
    truestack("record", *options, "--", python(), script(WORK + "work()"))
    os.remove("app.py")
    files = [
        path
        for path in Path("rolled").glob("*.truestack")
        if any(each["name"] == "work" for each in report(path)["functions"])
    ]
    assert len(files) >= 3
    assert {shown(path) for path in files} == {LINE}
    assert shown(*files) == LINE


def test_the_api_saves_source_unless_told_not_to():
    source = """
        with truestack.record("with.truestack"): spin()
        with truestack.record("without.truestack", source=False): spin()
        with truestack.count() as counts: spin(0.01)
        counts.save("count.truestack")
        truestack.load("with.truestack").save("stripped.truestack", source=False)
        os.remove(__file__)
        result = [
            any(line.source for line in truestack.load(f"{name}.truestack").lines)
            for name in ("with", "count", "without", "stripped")
        ]
    """
    assert api.run(source) == [True, True, False, False]


@pytest.mark.parametrize("how", ["in place", "by an older copy", "by a link", "by a folder"])
def test_a_file_that_was_replaced_before_the_recording_is_not_passed_off(how):
    for name, text in {"old": WAIT, "new": WAIT.replace("sys.stdin", "deployed")}.items():
        Path(name).mkdir()
        script(text, f"{name}/app.py")
    os.symlink("old", "current")
    with ready(python(), Path.cwd() / "current/app.py") as target:
        attach(target.pid)
        assert "sys.stdin" in shown(function="wait")
        if how == "in place":
            Path("old/app.py").write_text(Path("new/app.py").read_text())
        elif how == "by an older copy":
            os.replace("new/app.py", "old/app.py")
        elif how == "by a folder":
            os.rename("old", "gone")
            os.rename("new", "old")
        else:
            os.remove("current")
            os.symlink("new", "current")
        attach(target.pid)
    assert shown(function="wait") is None
    assert "had changed since" in " ".join(truestack("report", OUT, "--lines").stdout.split())


CHANGING = """
    import importlib, os, sys, job
    {before}
    with open("next", "w") as file: file.write(open("job.py").read().replace("word", "other"))
    os.replace("next", "job.py")
    {after}
    job.work()
"""


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("job.work()", "", {LINE}),
        ("", "", {LINE, None}),
        ("job.work()", "importlib.reload(job)", {None}),
    ],
    ids=["seen before", "not seen before", "reloaded"],
)
def test_a_file_that_changes_during_the_recording_is_not_passed_off(before, after, expected):
    script(WORK.removesuffix("work()\n"), "job.py")
    launch(python(), script(CHANGING.format(before=before, after=after)))
    assert shown() in expected


def test_only_what_explains_a_cost_is_saved():
    script(
        """
        import time
        REGION = "a setting"
        class Options:
            NAME = "another setting"
        def unused(): return "never runs"
        def connect(password="a secret"):
            time.sleep(0.2)  # in a function
        connect()  # a call
        """,
        "settings.py",
    )
    for verb in ("record", "count"):
        truestack(verb, "-o", OUT, "--", python(), script("import settings  # an import"))
        text = everything_shown(OUT)
        assert all(each in text for each in ("# in a function", "# a call", "# an import"))
        assert not any(each in text for each in ('setting"', "never runs", "a secret"))


def test_no_source_saves_none_and_a_page_says_that_it_has_some():
    launch(python(), script(WORK))
    assert "holds source code from" in truestack("view", OUT).stderr
    assert "holds source" not in truestack("view", OUT, "--no-source").stderr
    said = truestack("record", "-o", "a.html", "--", python(), "app.py").stderr
    assert "holds source code from" in said
    truestack("convert", OUT, "--no-source", "-o", "stripped.truestack")
    launch(python(), script(WORK), options=["--no-source"])
    assert shown() == LINE
    os.remove("app.py")
    assert shown() is shown("stripped.truestack") is None


def test_a_foreign_profile_gets_only_a_file_that_fits():
    path = collapsed("a.txt", {"<module> (app.py:4);work (app.py:3)": 1})
    script(WORK)
    assert (shown(path), shown(path, function="<module>")) == (LINE, "work()")
    for other in (WORK.replace("work", "play"), "\n\n\n" + WORK, "x = 1\n" * 9):
        script(other)
        assert shown(path) is shown(path, function="<module>") is None


@pytest.mark.parametrize("name", ["key\0.py", "link.py", "key", "settings.py"])
@pytest.mark.parametrize("function", ["f", "<module>"])
def test_a_strangers_profile_gets_no_file_that_it_merely_names(name, function):
    script("def f(): PRIVATE\n", "key")
    script("NAME = PRIVATE\n", "settings.py")
    os.symlink("key", "link.py")
    frame = {"name": function, "file": f"{Path.cwd()}/{name}", "line": 1}
    profile = {"type": "sampled", "unit": "none", "samples": [[0]], "weights": [1]}
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "shared": {"frames": [frame]},
        "profiles": [profile],
    }
    Path("gift.json").write_text(json.dumps(document))
    assert "PRIVATE" not in everything_shown("gift.json")


NAMING = """
    import os, sys
    if sys.argv[1:]: os.setgroups([]); os.setgid(65534); os.setuid(65534)
    def call(name, then):
        scope = {"then": then}
        exec(compile("def f(): then()", name, "exec"), scope)
        return scope["f"]
    def wait(): print(flush=True); sys.stdin.read()
    here = os.getcwd()
    first = call(here + "/private/key.py", call(here + "/link.py", call(here + "/own.py", wait)))
    call(f"/proc/{os.getppid()}/root{here}/own.py", first)()
"""


@pytest.mark.usefixtures("open_folder")
@pytest.mark.parametrize("kind", ["another user", "dropped its rights", "root without rights"])
def test_root_reads_nothing_that_the_target_could_not(kind):
    os.mkdir("private", 0o700)
    for name in ("private/key.py", "own.py"):
        script("def f(): PRIVATE\n", name)
    os.chmod("own.py", 0o600)
    for name in ("private", "own.py"):
        os.chown(name, 1234, 1234)
    os.symlink("private/key.py", "link.py")
    command = [SYSTEM_PYTHON, script(NAMING)]
    if kind == "dropped its rights":
        command.append("drop")
    if kind == "root without rights":
        command = ["setpriv", "--bounding-set=-all", *command]
    with ready(*command, **(AS_NOBODY if kind == "another user" else {})) as target:
        seen = truestack("dump", "-p", target.pid).stdout
        assert "sys.stdin.read()" in seen
        attach(target.pid)
        assert "sys.stdin.read()" in shown(function="wait")
        seen += everything_shown(OUT)
        attach(target.pid, "--no-source")
        seen += everything_shown(OUT)
    if kind == "dropped its rights":
        truestack("count", "-o", OUT, "--", *command, input="")
        seen += everything_shown(OUT)
    assert "PRIVATE" not in seen


def test_a_container_has_its_own_files_and_no_link_leads_out():
    if subprocess.run(["unshare", "-m", "true"]).returncode != 0:
        pytest.skip("no right to make a mount namespace")
    Path("app").mkdir()
    script(WAIT.replace("sys.stdin", "of_the_host"), "app/real.py")
    script(WAIT, "inner.txt")
    setup = f"""
        mount -t tmpfs none app; cp inner.txt app/real.py; ln -s "$PWD/app/real.py" app/main.py
        sleep 0.05; {python()} "$PWD/app/main.py"; true
    """
    with ready("unshare", "-m", "sh", "-ec", textwrap.dedent(setup)) as target:
        attach(target.pid)
        assert "sys.stdin" in shown(function="wait")
        assert "sys.stdin" in truestack("dump", "-p", target.pid).stdout


SECRETS = ["--password=hunter2", "--token", "hunter2", "postgres://u:hunter2@db/x"]
MASKED = "--password=*** --token *** postgres://u:***@db/x"


@pytest.mark.parametrize("verb", ["record", "count"])
def test_secrets_in_a_command_are_not_saved(verb):
    said = truestack(verb, "-o", OUT, "--", python(), script(WORK), *SECRETS).stderr
    assert report(OUT)["command"].endswith(MASKED)
    assert "hunter2" not in said + everything_shown(OUT)


def test_secrets_in_a_running_command_or_an_older_file_are_not_shown():
    with ready(python(), script(WAIT), *SECRETS) as target:
        assert MASKED in truestack("dump", "--all", "-p", target.pid).stdout
        assert "hunter2" not in truestack("dump", "-p", target.pid).stdout
        assert "hunter2" not in attach(target.pid).stderr + everything_shown(OUT)
    command = " ".join(["python", *SECRETS])
    Path("a.callgrind").write_text(f"cmd: {command}\nevents: Ir\nfl=a.c\nfn=main\n1 5\n")
    Path("a.txt").write_text(f'process 7:"{command}";main (a.py:1) 5\n')
    for path in ("a.callgrind", "a.txt"):
        assert MASKED in everything_shown(path)
        assert "hunter2" not in everything_shown(path)
