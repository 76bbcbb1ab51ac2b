"""truestack.count() and truestack.exclude()."""

from counting import TARGETS, count, each_kind, each_version, run, with_package, write
from harness import ROOT


@each_version
def test_api(version):
    done = run(version, "-W", "error", TARGETS / "api.py")
    assert (done.stdout, done.stderr) == ("passed\n", "")


@each_kind
def test_api_under_the_command(version):
    done = count(version, TARGETS / "api.py", env=with_package())
    assert (done.stdout, done.stderr) == ("passed\n", "")
    assert done.profile.function("work").calls > 1500
    assert "hidden" not in [each.name for each in done.profile.functions]
    assert [each for each in done.profile.functions if str(ROOT / "python") in each.file] == []


@each_kind
def test_stopping_leaves_no_hook(version):
    write("""
        import sys, truestack

        with truestack.count():
            pass
        assert not sys._getframe().f_trace_opcodes
        if sys.version_info >= (3, 12):
            assert not any(map(sys.monitoring.get_tool, range(6)))
    """)
    run(version, "app.py")


def test_refusals():
    write("""
        import sys, truestack

        sys.settrace(lambda *_: None)
        if sys.version_info >= (3, 12):
            for tool in range(6):
                sys.monitoring.use_tool_id(tool, "another")
        try:
            truestack.count().start()
        except truestack.Error as error:
            print(error)
    """)
    assert "needs Python 3.10 or later" in run("3.9", "app.py").stdout
    assert "use Python 3.12 or later" in run("3.11", "app.py").stdout
    assert "taken the ids" in run("3.12", "app.py").stdout
