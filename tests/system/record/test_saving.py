""" "Saved" means that the file is there, whole, and that nothing else was destroyed."""

import json
import os
import stat
import subprocess
from pathlib import Path

import api
import harness
import pytest
from harness import report, truestack
from recording import OUT, launch, python, ready, script, started, wait_until
from users import AS_NOBODY, NOBODY, SYSTEM_PYTHON

NAP = "import time\ndef nap(): time.sleep(0.1)\nnap()\n"
WAITING = "import sys\ndef {0}(): print(flush=True); sys.stdin.read()\n{0}()\n"
SUDO = {**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY), "HOME": "/root"}


def names(path):
    return {function["name"] for function in report(path)["functions"]}


def is_whole(path):
    return truestack("report", path).stderr == ""


def has_function(path, name):
    done = subprocess.run(
        [harness.TRUESTACK, "report", "--json", path], capture_output=True, text=True
    )
    return done.returncode == 0 and name in {
        f["name"] for f in json.loads(done.stdout)["functions"]
    }


def saved_name(process):
    said = process.communicate()[1]
    assert process.returncode == 0, said
    return said.rpartition("\nSaved ")[2].splitlines()[0]


@pytest.mark.parametrize(
    "options",
    [
        ["count"],
        ["record"],
        ["record", "-f", "pprof"],
        ["record", "-o", "one.truestack"],
        ["record", "-o", "one.collapsed"],
        ["count", "-o", "one.truestack"],
    ],
    ids=" ".join,
)
def test_overlapping_runs_both_keep_their_file(options):
    Path("one.truestack").write_text("of an earlier run")
    command = [harness.TRUESTACK, *options, "--", python()]
    with ready(*command, script(WAITING.format("slow")), stderr=subprocess.PIPE) as slow:
        with started(*command, script(NAP), stderr=subprocess.PIPE) as quick:
            second = saved_name(quick)
        first = saved_name(slow)
    assert "slow" in names(first)
    assert "nap" in names(second)
    assert is_whole(first)
    assert is_whole(second)


@pytest.mark.parametrize(
    "mischief",
    ["os.remove(OUT)", "shutil.rmtree('out')", "os.rename('out', 'moved')", "os.rename(OUT, 'x')"],
)
def test_a_file_that_the_program_removes_is_saved_all_the_same(mischief):
    Path("out").mkdir()
    program = script(
        f"import os, shutil\n{NAP}OUT = 'out/a.truestack'\n"
        f"while not os.path.exists(OUT): nap()\n{mischief}\ndef later(): nap()\nlater()"
    )
    said = truestack("record", "-o", "out/a.truestack", "--", python(), program).stderr
    assert "\nSaved out/a.truestack\n" in said
    assert is_whole("out/a.truestack")
    assert {"nap", "later"} <= names("out/a.truestack")


def test_a_file_that_the_program_writes_is_left_to_it():
    program = script(
        f"import os\n{NAP}while not os.path.exists({OUT!r}): nap()\n"
        f"open({OUT!r}, 'w').write('its own')\nnap()"
    )
    said = launch(python(), program).stderr
    assert f"something else wrote {OUT}" in said
    assert "\nSaved out-2.truestack\n" in said
    assert Path(OUT).read_text() == "its own"
    assert is_whole("out-2.truestack")
    assert "nap" in names("out-2.truestack")


def test_a_folder_that_became_a_link_is_not_followed(tmp_path):
    for folder in ("out", "elsewhere", "spare"):
        Path(folder).mkdir()
    program = script(
        f"import os, shutil\n{NAP}shutil.rmtree('out'); os.symlink('elsewhere', 'out')"
    )
    spare = {**os.environ, "TMPDIR": str(tmp_path / "spare")}
    done = truestack("record", "-o", "out/a.pprof", "--", python(), program, status=2, env=spare)
    assert f"It is in {tmp_path}/spare/a.pprof instead" in done.stderr
    assert os.listdir("elsewhere") == []
    assert "nap" in names("spare/a.pprof")


@pytest.mark.parametrize("path", ["/dev/stderr", "/dev/fd/1", "/proc/self/fd/2", "log", "link"])
def test_a_stream_is_appended_to(path):
    Path("log").write_text("earlier\n")
    os.symlink("/dev/stderr", "link")
    command = ["record", "-q", "-f", "collapsed", "-o", path, "--", python()]
    with open("log", "a") as log:
        program = script(NAP + "print('from the program')")
        subprocess.run([harness.TRUESTACK, *command, program], stdout=log, stderr=log, check=True)
    lines = Path("log").read_text().splitlines()
    assert lines[:2] == ["earlier", "from the program"]
    assert any(";nap (" in line for line in lines[2:])
    assert sorted(os.listdir()) == ["app.py", "link", "log"]


@pytest.mark.parametrize("verb", ["record", "count"])
@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        (["-o", "tool"], ["tool"]),
        (["-o", "tool", "-f", "pstats"], ["./tool"]),
        (["-o", "tool"], ["-c", "import runpy; runpy.run_path('tool')"]),
        (["-o", "link.truestack"], ["tool"]),
        (["-o", "module.py", "-f", "pstats"], ["-m", "module"]),
        (["-o", "page.html"], ["tool", "--input=page.html"]),
        (["-o", "tool", "-f", "pstats"], ["tool.py", "python ./tool"]),
    ],
)
def test_the_programs_own_files_are_refused_as_output(verb, options, arguments):
    files = [script(NAP, name) for name in ("tool", "module.py", "page.html")]
    os.symlink("tool", "link.truestack")
    done = truestack(verb, *options, "--", python(), *arguments, status=2)
    assert "would replace" in done.stderr
    assert [Path(file).read_text() for file in files] == [NAP] * 3


@pytest.mark.parametrize(
    ("options", "left"),
    [
        (["-o", "a.html"], "a.html.truestack"),
        (["-f", "pprof"], "app.pprof.truestack"),
        (["-f", "collapsed", "-o", "/dev/stderr"], "unfinished.truestack"),
        (["-f", "pprof", "--every", "60s", "-o", "."], "app-*.pprof.truestack"),
    ],
)
def test_a_killed_profiler_leaves_a_recording_that_opens(options, left):
    program = script(WAITING.format("waiting"))
    with ready(harness.TRUESTACK, "record", *options, "--", python(), program) as profiler:
        wait_until(lambda: any(has_function(path, "waiting") for path in Path().glob(left)))
        profiler.kill()
    (path,) = Path().glob("*.truestack")
    assert "waiting" in names(path)


def test_no_report_replaces_a_recording_or_a_program():
    launch(python(), script(NAP))
    truestack("convert", OUT, "-o", "other.truestack")
    for command in (["report"], ["view"], ["diff", OUT], ["convert", "-f", "collapsed"]):
        for path in (OUT, "other.truestack", "app.py"):
            assert "would replace" in truestack(*command, OUT, "-o", path, status=2).stderr


def test_nothing_is_left_beside_a_finished_file():
    truestack("record", "-o", "a.html", "--", python(), script(NAP))
    assert sorted(os.listdir()) == ["a.html", "app.py"]


def test_the_api_follows_its_file_to_another_name():
    source = """
        import warnings
        warnings.simplefilter("ignore")
        with truestack.record("a.truestack") as recording:
            spin()
            os.remove("a.truestack")
            with open("a.truestack", "w") as own: own.write("mine")
        result = [os.path.basename(recording.path), "spin" in names(recording.profile)]
    """
    assert api.run(source) == ["a-2.truestack", True]


WHO = NAP + "import os; print(os.getresuid(), os.getgid(), 0 in os.getgroups(), os.environ['HOME'])"


@pytest.mark.usefixtures("open_folder")
@pytest.mark.parametrize(
    "options",
    [["record"], ["count"], ["record", "--every", "60s", "-o", "new/folder"]],
    ids=" ".join,
)
def test_under_sudo_the_program_and_the_file_are_the_callers(options):
    before = {Path(script(WHO)).relative_to(Path.cwd()), Path("truestack")}
    done = truestack(*options, "--", SYSTEM_PYTHON, "app.py", env=SUDO)
    assert done.stdout == f"{(NOBODY,) * 3} {NOBODY} False /nonexistent\n"
    made = set(Path().rglob("*")) - before
    assert {(path.owner(), path.stat().st_gid) for path in made} == {("nobody", NOBODY)}


@pytest.mark.usefixtures("open_folder")
def test_root_is_kept_on_request_and_in_a_root_shell():
    command = ["--", SYSTEM_PYTHON, script(WHO)]
    assert truestack("record", "--keep-root", *command, env=SUDO).stdout.startswith("(0, 0, 0)")
    assert Path("app.truestack").owner() == "nobody"
    in_shell = {**SUDO, "SUDO_COMMAND": "/bin/bash"}
    assert truestack("record", *command, env=in_shell).stdout.startswith("(0, 0, 0)")
    assert Path("app-2.truestack").owner() == "root"


@pytest.mark.parametrize(("user", "mode"), [({"env": SUDO}, 0o640), (AS_NOBODY, 0o666)])
def test_a_replaced_file_keeps_its_owner_and_mode(open_folder, user, mode):
    Path(OUT).write_text("old")
    os.chown(OUT, 1234, 5678)
    os.chmod(OUT, mode)
    command = [open_folder, "record", "-q", "-o", OUT, "--", SYSTEM_PYTHON, script(NAP)]
    subprocess.run(command, check=True, **user)
    status = os.stat(OUT)
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (1234, 5678, mode)
    assert is_whole(OUT)
    assert "nap" in names(OUT)
