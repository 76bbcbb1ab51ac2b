"""`truestack count` follows into children whatever their environment, and harms none."""

import os
import platform
import re
import struct
import subprocess
from pathlib import Path

import pytest
from counting import REFUSAL, compile_c, count, environment, write
from harness import ROOT, python, truestack
from truestack import load

CHILD = """
    import os, sys

    def work():
        print(sys.argv[1], os.environ.get("PYTHONHASHSEED"), os.environ.get("MARK"), flush=True)

    work()
"""

# Each function of the C library that starts a program, after vfork where that is allowed.
STARTER = r"""
    #define _GNU_SOURCE
    #include <fcntl.h>
    #include <spawn.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/wait.h>
    #include <unistd.h>

    #define FORKED(call) words[2] = #call; if (vfork() == 0) { call ARGS_##call; _exit(9); } wait(0)
    #define ARGS_execve (path, words, own)
    #define ARGS_execv (path, words)
    #define ARGS_execvp ("python3", words)
    #define ARGS_execvpe ("python3", words, own)
    #define ARGS_execl (path, path, "child.py", "execl", NULL)
    #define ARGS_execlp ("python3", path, "child.py", "execlp", NULL)
    #define ARGS_execle (path, path, "child.py", "execle", NULL, own)
    #define ARGS_fexecve (open(path, O_RDONLY), words, own)

    int main(int count, char** arguments) {
      char* path = arguments[1];
      char* words[] = {path, "child.py", NULL, NULL};
      char* own[] = {"MARK=own", NULL};
      pid_t pid;
      clearenv();
      setenv("PATH", arguments[2], 1);
      FORKED(execve); FORKED(execv); FORKED(execvp); FORKED(execvpe);
      FORKED(execl); FORKED(execlp); FORKED(execle); FORKED(fexecve);
      words[2] = "posix_spawn";
      posix_spawn(&pid, path, NULL, NULL, words, own);
      wait(0);
      words[2] = "posix_spawnp";
      posix_spawnp(&pid, "python3", NULL, NULL, words, own);
      wait(0);
      int status = system("python3 child.py \"it's $0\"; exit 3");
      pclose(popen("python3 child.py popen", "w"));
      return WEXITSTATUS(status) + (environ[1] != NULL);
    }
"""

GREETER = r"""
    #include <stdio.h>
    #include <unistd.h>

    int main(int count, char** arguments) {
      puts("hello");
      fflush(stdout);
      if (count > 1) execv(arguments[1], arguments + 1);
      return 5;
    }
"""


def counted(*command, status=0):
    done = truestack("count", "-q", "-o", "out", "--", *command, env=environment(), status=status)
    done.stderr = REFUSAL.sub("", done.stderr)
    return done


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_every_way_to_start_a_program(compiler):
    write(CHILD, "child.py")
    command = [compile_c(STARTER, "starter", compiler=compiler), python("3.12")]
    command.append(os.path.dirname(python("3.12")))
    alone = subprocess.run(command, capture_output=True, text=True, timeout=100)
    done = counted(*command, status=3)
    assert alone.stdout.count("\n") == 12
    assert (done.stdout, done.stderr) == (re.sub(r" None (?=\w+\n)", " 0 ", alone.stdout), "")
    assert load("out").function("work").calls == 12


def test_children_of_python():
    write(CHILD, "child.py")
    write("""
        import os, subprocess, sys

        child = [sys.executable, "child.py"]
        subprocess.run([*child, "empty"], env={})
        subprocess.run(["env", "-i", *child, "env"])
        subprocess.run([*child, "seeded"], env={"PYTHONHASHSEED": "7", "LD_PRELOAD": "libm.so.6"})
        subprocess.run([*child, "large"], env={f"V{n}": "" for n in range(5000)})
        os.environ.clear()
        os.system(" ".join([*child, "system"]))
        os.execv(child[0], [*child, "exec"])
    """)
    done = count("3.13", "app.py")
    assert [line.split()[1] for line in done.stdout.splitlines()] == list("007000")
    assert (done.profile.function("work").calls, done.stderr) == (6, "")
    kept = count("3.13", "app.py", options=["--keep-randomness"])
    assert kept.stdout.count("None None") == 5
    assert kept.profile.function("work").calls == 6


@pytest.mark.parametrize("options", [(), ("-static",)])
def test_musl_and_static_programs_run_as_alone_and_are_followed_through(options):
    write(CHILD, "child.py")
    greeter = compile_c(GREETER, "greeter", *options, compiler="musl-gcc")
    dynamic = compile_c(GREETER, "dynamic", compiler="musl-gcc")
    done = counted(greeter, dynamic, python("3.12"), "child.py", "last")
    assert (done.stdout, done.stderr) == ("hello\nhello\nlast 0 None\n", "")
    assert load("out").function("work").calls == 1

    done = count("3.12", "-c", f"import subprocess as s; print(s.call([{greeter!r}]))")
    assert (done.stdout, done.stderr, done.profile.omissions) == ("hello\n5\n", "", [])


def foreign_program(name):
    """Has the look of a program for a 32-bit processor, up to its dynamic linker."""
    machine = {"x86_64": 3, "aarch64": 40}[platform.machine()]
    linker = b"/no/such/linker\0"
    header = struct.pack(
        "<4s3B9x2H5I6H", b"\x7fELF", 1, 1, 1, 2, machine, 1, 0, 52, 0, 0, 52, 32, 1, 0, 0, 0
    )
    segment = struct.pack("<8I", 3, 84, 0, 0, len(linker), len(linker), 4, 1)
    Path(name).write_bytes(header + segment + linker)
    Path(name).chmod(0o755)


# Comes after the loader in LD_PRELOAD, and shows what that hands on in place of starting it.
SPY = r"""
    #include <stdio.h>
    #include <string.h>
    #include <unistd.h>

    int execve(const char* path, char* const* arguments, char* const* environment) {
      int seen = 0;
      for (; *environment; ++environment) seen |= strstr(*environment, "truestack") != NULL;
      dprintf(1, "%s %d\n", path, seen);
      _exit(0);
    }
"""


def test_the_loader_is_kept_from_a_program_for_another_processor():
    foreign_program("foreign")
    foreign_program("python3")
    for name, interpreter in [("script", "foreign"), ("nested", "script")]:
        Path(name).write_text(f"#! ./{interpreter} -x\n")
        Path(name).chmod(0o755)
    spy = compile_c(SPY, "spy.so", "-shared", "-fPIC")
    write("""
        import os, subprocess

        for program in ("/bin/true", "./foreign", "./script", "./nested", "./python3"):
            subprocess.run([program], env={})
    """)
    # The loader puts itself last, so the spy is added where no exec of ours follows.
    static = compile_c(
        r"""
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>

        int main(int count, char** arguments) {
          char preload[4096];
          snprintf(preload, sizeof preload, "%s:%s", getenv("LD_PRELOAD"), arguments[1]);
          setenv("LD_PRELOAD", preload, 1);
          execv(arguments[2], arguments + 2);
        }
        """,
        "add",
        "-static",
        compiler="musl-gcc",
    )
    done = counted(static, spy, python("3.12"), "app.py")
    assert done.stdout == "/bin/true 1\n./foreign 0\n./script 0\n./nested 0\n./python3 0\n"
    assert re.findall(r"(\S+) is built for another processor", done.stderr) == ["./python3"]


def test_the_loader_asks_nothing_of_a_particular_c_library():
    library = ROOT / "build/release/lib/libtruestack_loader.so"
    needed = subprocess.check_output(["nm", "-Duj", library], text=True).split()
    assert "syscall" in needed
    assert [name for name in needed if name.startswith("_Z") or name.endswith("_chk")] == []
    assert "malloc" not in needed
    dynamic = subprocess.check_output(["readelf", "-d", library], text=True)
    assert re.findall(r"NEEDED.*\[(.*)\]", dynamic) == ["libdl.so.2", "libpthread.so.0"]
