#include "made_program.h"
#include "present/text/code_line.h"

namespace truestack {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

using Screen = MadeProgram;

TEST_F(Screen, HasEachOwnLineOnceWithTheLibraryCallThatItMakes) {
  add_source(
      13, R"(    table["net"] = table.apply(lambda row: row["key"] * row["price"] * 1.2, axis=1))");
  const std::string apply =
      "<module>:22 enrich:13 deprecate.<locals>.wrapper@pandas/util.py "
      "DataFrame.apply@pandas/frame.py ";
  spend(apply, 20);
  spend(apply + "enrich.<locals>.<lambda>:13 Series.__getitem__@pandas/series.py", 60);
  spend("<module>:23 Row.__init__@<string>", 20);
  EXPECT_THAT(summary(80),
              AllOf(HasSubstr("80.0% 80 ms srv/app.py:13 enrich table.apply(…) → DataFrame.apply\n"
                              " 20.0% 20 ms srv/app.py:23"),
                    Not(HasSubstr("app.py:22")), EndsWith("truestack report 'my file' --tree\n")));
}

TEST_F(Screen, SuitsBytesAsWellAsTime) {
  profile.info.measure() = {.unit = Unit("bytes")};
  tally.add({.weight = 300, .stack = stack("<module>:9 load:2 read_csv@pandas/io.py")});
  tally.add({.weight = 100, .stack = stack("<module>:9 load:3")});
  EXPECT_THAT(summary(), AllOf(HasSubstr("Total: 400 B\n"), HasSubstr("share bytes your line"),
                               HasSubstr("75.0% 300 B srv/app.py:2 load → read_csv")));
  EXPECT_THAT(tree(), HasSubstr("75.0% 300 B ├ read_csv srv/app.py:2"));
}

TEST_F(Screen, LeavesOutWhatOnlyWaitsForWork) {
  const std::string worker = "run@serve/worker.py ";
  const ThreadId busy = add_thread();
  for (int i = 0; i < 10; ++i) {
    spend(worker + "get@std/queue.py", 80, WaitReason::Lock, busy);
    spend(worker + "dispatch_request@web/app.py view:2", 10, {}, busy);
    spend(worker + "dispatch_request@web/app.py fetch@db/client.py", 10, WaitReason::Io, busy);
  }
  spend("<module>@/env/bin/serve Master.wait@serve/master.py", 1000, WaitReason::Poll);
  EXPECT_THAT(
      summary(),
      AllOf(HasSubstr("Total: 200 ms, summed over threads (100 ms on CPU, 100 ms waiting)"),
            HasSubstr("Left out: waits outside your code (1.8 s), most in Master.wait (serve)."),
            HasSubstr("50.0% 100 ms 100 ms io [outside your code] in db")));
  EXPECT_EQ(overview({.threads = {"main"}}).active.total, 1000);
}

TEST_F(Screen, TakesAnInstalledProgramForTheUsersUnlessItRunsOtherCode) {
  const auto library_of = [&](std::string_view frames) {
    const Function function = profile.stacks[profile.stacks.innermost_function(stack(frames))];
    const Origin origin = OwnCode(profile).origin(function);
    return origin.is_library() ? origin.library : "own";
  };
  stack("<module>@/env/bin/tool main@click/core.py");
  EXPECT_EQ(library_of("<module>@/env/bin/tool _load@importlib <module>@tool/cli.py"), "own");
  EXPECT_EQ(library_of("<module>@/env/bin/tool"), "tool");
  EXPECT_EQ(library_of("<module>@/env/bin/tool main@click/core.py"), "click");
  EXPECT_EQ(library_of("<module>@/home/me/bin/script"), "own");
  EXPECT_EQ(library_of("run@tool/cli.py"), "tool");
  EXPECT_EQ(library_of("view@shop/views.py"), "shop");
  profile.info.command = "gunicorn -b localhost:80 shop.wsgi:app";
  EXPECT_EQ(library_of("view@shop/views.py"), "own");
}

TEST_F(Screen, TakesThePackageOfPythonMForTheUsersButNotAServer) {
  const auto is_own = [&](const std::string& package) {
    profile.stacks = {};
    const StackId id = stack("_run_code@std/runpy.py <module>@" + package + "/__main__.py");
    return OwnCode(profile).is_own(profile.stacks.innermost_function(id));
  };
  EXPECT_TRUE(is_own("tool"));
  EXPECT_FALSE(is_own("uvicorn"));
}

TEST_F(Screen, NamesImportsAndLeadsWithThemWhereTheyDominate) {
  const std::string load = " _find@importlib _call@importlib ";
  const std::string pandas =
      "<module>:1" + load + "<module>@/srv/shop/io.py:4" + load + "<module>@pandas/__init__.py";
  spend(pandas + load + "<module>@pandas/core/api.py" + load, 600);
  spend(pandas + load + "<module>@numpy/__init__.py", 200);
  spend("<module>:1" + load + "<module>@/srv/shop/io.py:9", 120);
  spend("<module>:2" + load, 30);
  spend("<module>:5", 50);
  EXPECT_THAT(
      summary(),
      AllOf(HasSubstr("\n\nImports took 95.0% of the total: pandas 800 ms, shop.io 120 ms."),
            EndsWith("--tree --focus importlib\n")));
  EXPECT_THAT(tree(), AllOf(HasSubstr("├ import shop.io"),
                            HasSubstr("60.0% 600 ms │ │ ├ import pandas.core.api"),
                            Not(HasSubstr("_find")), HasSubstr(" <module> ")));
  EXPECT_EQ(overview({.stacks = {.focus = {"import pandas.core.*"}}}).active.total, 600);
  EXPECT_EQ(overview({.stacks = {.focus = {"import shop.io"}}}).active.total, 920);
  EXPECT_EQ(overview({.stacks = {.focus = {"importlib"}}}).active.total, 950);
}

TEST_F(Screen, TellsTwoLongWaitsFromManyShortOnes) {
  const std::string view = "dispatch_request@web/app.py ";
  for (int i = 0; i < 500; ++i) spend(view + "poll:2", 10, WaitReason::Sleep);
  EXPECT_THAT(overview().long_waits, IsEmpty());
  for (int i = 0; i < 100; ++i) spend(view + "price:5", i % 50 == 7 ? 250 : 25, WaitReason::Sleep);
  EXPECT_THAT(summary(),
              HasSubstr("Longest wait: price (app.py:5) slept for 250 ms without a break, "
                        "5.18 s into the recording. It had 2 such waits."));
}

TEST_F(Screen, TakesNoLengthFromSamplesThatOnlyWeighMuch) {
  for (int i = 0; i < 20; ++i) {
    Sample sample = next_run("poll:2", 100, WaitReason::Sleep, main);
    sample.count = 1;
    sample.duration_ns = 0;
    analysis.add_sample(sample);
  }
  EXPECT_THAT(overview().long_waits, IsEmpty());
}

TEST_F(Screen, JoinsAWaitOnlyWhereTheRecorderCutIt) {
  Sample part = next_run("nap:2", 2, WaitReason::Sleep, main);
  for (int i = 0; i < 3; ++i, part.time_ns += 2 * kMillisecond) analysis.add_sample(part);
  next_run("nap:2", 4, WaitReason::Sleep, main);
  part = next_run("nap:2", 100, WaitReason::Sleep, main);
  analysis.add_sample(part);
  part = next_run("nap:2", 500, WaitReason::Sleep, main);
  part.time_ns -= kMicrosecond;
  for (int i = 0; i < 3; ++i, part.time_ns += 500 * kMillisecond) analysis.add_sample(part);
  // In step by chance, and too soon after a cut to be another.
  part = next_run("poll:5", 100, WaitReason::Sleep, add_thread());
  for (int i = 0; i < 4; ++i, part.time_ns += 100 * kMillisecond) analysis.add_sample(part);
  const std::vector<LongWait>& waits = overview().long_waits;
  ASSERT_EQ(waits.size(), 2);
  EXPECT_EQ(waits[0].duration_ns, 1600 * kMillisecond);
  EXPECT_EQ(waits[0].sum().times, 1);
  EXPECT_EQ(waits[1].duration_ns, 200 * kMillisecond);
}

TEST_F(Screen, GivesALowerBoundForAWaitThatMayHaveBeenCut) {
  profile.info.engine = "bpf";
  spend("dispatch@web/app.py nap:2", 110, WaitReason::Sleep);
  spend("dispatch@web/app.py nap:2", 140, WaitReason::Sleep);
  EXPECT_THAT(summary(), AllOf(HasSubstr("slept for at least 140 ms"), HasSubstr("happened once")));
}

TEST_F(Screen, SuggestsTasksForAnIdleLoop) {
  profile.info.command = "python app.py";
  spend(
      "<module>:9 run@std/asyncio/runners.py _run_once@std/asyncio/base_events.py "
      "select@std/selectors.py",
      900, WaitReason::Poll);
  spend("<module>:8", 100);
  EXPECT_THAT(summary(),
              AllOf(HasSubstr("The event loop had nothing to run for 90.0% of its time."),
                    EndsWith("truestack record --tasks -- python app.py\n")));
  profile.info.command = "python app.py; rm -r data";
  EXPECT_THAT(summary(), EndsWith("truestack record --tasks -- COMMAND\n"));
}

TEST_F(Screen, HasNoStallForACellOrAMoment) {
  uint32_t callbacks = 0;
  const auto block = [&](const std::string& frames, uint64_t ticks) {
    Sample sample =
        next_run("Handle._run@std/asyncio/events.py " + frames, ticks, WaitReason::Sleep, main);
    sample.callback = ++callbacks;
    analysis.add_sample(sample);
  };
  const std::string cell = "execute_request@ipykernel/kernelbase.py <module>:2 ";
  block(cell, 2000);
  EXPECT_THAT(overview().active.findings.stalls, IsEmpty());
  block("brief:5", 17);
  EXPECT_THAT(summary(), Not(HasSubstr("stall")));
  block(cell + "Handle._run@std/asyncio/events.py slow:8", 300);
  EXPECT_THAT(summary(), AllOf(HasSubstr("slow (app.py:8) stalls the loop: it blocked for 300 ms"),
                               Not(HasSubstr("longest loop stall"))));
}

TEST_F(Screen, HasATreeWithLibrariesAndRecursionFolded) {
  add_source(2, "rows = json.loads(text)");
  add_source(8, "return fib(n - 1) + fib(n - 2)");
  spend("main:2 loads@std/json/__init__.py decode@std/json/decoder.py", 500);
  spend("main:3 fib:8 fib:8 fib:8", 300);
  spend("main:4", 188, WaitReason::Sleep);
  for (const char* small : {"main:5 a", "main:5 b"}) spend(small, 6);
  EXPECT_THAT(tree(), HasSubstr(" 100.0% 1 s main srv/app.py:1\n"
                                " 50.0% 500 ms ├ loads srv/app.py:2 rows = json.loads(text)\n"
                                " 30.0% 300 ms ├ fib srv/app.py:8 return fib(n - 1) + fib(n - 2)\n"
                                " 18.8% 188 ms 188 ms sleep ├ (itself) srv/app.py:4\n"
                                " 1.2% 12 ms └ (smaller ones)\n"));
  EXPECT_THAT(tree({.rows = 4}), AllOf(HasSubstr("Rows under 1.5%"), Not(HasSubstr("smaller"))));
  EXPECT_THAT(tree({.depth = 1}), Not(HasSubstr("loads")));
}

TEST(CodeLine, KeepsTheCallAsItShrinks) {
  constexpr std::string_view kLine = R"x(total = db.execute("select (a = 1", args).fetchall())x";
  EXPECT_EQ(fit_code(kLine, "", 80), kLine);
  EXPECT_EQ(fit_code(kLine, "", 45), kLine.substr(8));
  EXPECT_EQ(fit_code(kLine, "run", 32), "db.execute(…).fetchall() → run");
  EXPECT_EQ(fit_code(kLine, "a.rather.long.name", 24), "db.execute(…).fetchall()");
  EXPECT_EQ(fit_code(kLine, "run", 5), "");
}

}  // namespace
}  // namespace truestack
