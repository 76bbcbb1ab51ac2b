#include "made_program.h"

namespace truestack {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

using Entries = MadeProgram;

TEST_F(Entries, AreWhatAFrameworkCallsAndNotWhatTheyCallBack) {
  const std::string server = "<module>@/env/bin/serve loop@serve/core.py ";
  spend(server + "orders:2 query@orm/sql.py from_row:9", 30);
  spend(server + "orders:3 total:5", 20);
  spend(server + "health:7", 10);
  spend(server + "parse@serve/http.py", 40);
  EXPECT_THAT(entries(), ElementsAre("orders 50", "health 10"));
  EXPECT_THAT(entries({.stacks = {.fold_libraries = true}}), ElementsAre("orders 50", "health 10"));
  EXPECT_THAT(entries({.stacks = {.focus = {"total"}}}), ElementsAre("orders 20"));
}

TEST_F(Entries, AreNotCallbacksOrTasksOrThreadsOfAPlainProgram) {
  spend("<module> main:2 apply@pandas/frame.py price:5", 10);
  spend("<module> main:3 run@std/asyncio/base_events.py Handle._run@std/asyncio/events.py fetch:8",
        10);
  spend("run@std/threading.py work:11", 10, {}, add_thread());
  EXPECT_THAT(entries(), IsEmpty());
}

TEST_F(Entries, LieBehindAMiddlewareEvenIfThereIsOnlyOne) {
  const std::string logged = "handle@serve/core.py logged:2 wsgi_app@web/app.py ";
  spend(logged + "dispatch_request@web/app.py orders:5 render@web/page.py Book.__str__:9", 30);
  spend(logged + "dispatch_request@web/app.py orders:5 render@web/page.py title:12", 30);
  spend(logged + "finish@web/app.py", 40);
  EXPECT_THAT(entries(), ElementsAre("orders 60"));
  EXPECT_THAT(summary(),
              AllOf(HasSubstr("40.0% 40 ms [outside your code] in web"), Not(HasSubstr("logged"))));
}

TEST_F(Entries, LieBehindTheLineThatStartsTheServer) {
  spend("<module> main:2 run@web/app.py handle_request@web/app.py index:5", 10);
  spend("<module> main:2 run@web/app.py select@std/selectors.py", 990, WaitReason::Poll);
  EXPECT_THAT(entries(), ElementsAre("index 10"));
  EXPECT_EQ(overview().active.total, 10);
}

TEST_F(Entries, LieBehindWhatCallsThemThroughAVariable) {
  add_source(2, "return await handler(request)");
  add_source(3, "check_token(request)");
  add_source(6, "return compute(request)");
  spend("start@web/core.py errors:2 login:6 compute:9", 90);
  spend("start@web/core.py errors:3 check_token:12", 10);
  EXPECT_THAT(entries(), ElementsAre("login 90"));
}

TEST_F(Entries, LieBehindAMiddlewareOfAnUnknownFramework) {
  add_source(2, "return inner(environ, start)");
  spend("go@serve/core.py timed:2 App.answer@odd/app.py first:5", 20);
  spend("go@serve/core.py timed:2 App.answer@odd/app.py second:8", 10);
  EXPECT_THAT(entries(), ElementsAre("first 20", "second 10"));
}

TEST_F(Entries, LieBehindADecoratorWithoutSource) {
  spend("go@web/app.py audited.<locals>.wrapper:2 books:5 helper:9", 20);
  spend("go@web/app.py plain:12 helper:9", 10);
  EXPECT_THAT(entries(), ElementsAre("books 20", "plain 10"));
}

TEST_F(Entries, OfASuiteAreItsTestsItsFixturesAndTheirCollection) {
  const std::string pytest = "<module>@/env/bin/pytest main@_pytest/main.py ";
  spend(pytest + "runtest_protocol@_pytest/runner.py test_page:2 wsgi_app@web/app.py view:20", 40);
  spend(pytest + "call_fixture_func@_pytest/fixtures.py database:5", 30);
  spend(pytest + "perform_collect@_pytest/main.py _load@importlib <module>:8", 20);
  spend(pytest + "Handle._run@std/asyncio/events.py test_async:11", 10);
  EXPECT_THAT(entries(),
              ElementsAre("test_page 40", "database 30", "[collection] 20", "test_async 10"));
  EXPECT_THAT(summary(), AllOf(HasSubstr("test or fixture, and its hottest line"),
                               HasSubstr("40.0% 40 ms test_page view (srv/app.py:20)"),
                               HasSubstr("truestack report 'my file' --tree --focus test_page\n")));
}

TEST_F(Entries, AreChargedWithTheInnermostAwaitThatIsTheirOwn) {
  const auto await = [&](const std::string& frames, uint64_t ticks, WaitReason wait) {
    Sample sample = next_run(frames, ticks, wait, main);
    sample.state = {};
    sample.measure = profile.info.task_measure();
    analysis.add_sample(sample);
  };
  spend("run@serve/core.py", 10);
  await("run_asgi@serve/core.py timing:2 call_next@web/base.py receive@anyio/memory.py", 900,
        WaitReason::Other);
  await("tick:20 sleep@std/asyncio/tasks.py", 2000, WaitReason::Other);
  await("run_endpoint@web/routing.py item:5", 800, WaitReason::Child);
  await("run_endpoint@web/routing.py item:5 [task] stock:9 sleep@std/asyncio/tasks.py", 750,
        WaitReason::Other);
  await("run_endpoint@web/routing.py item:5 [task] price:12", 250, WaitReason::Other);
  EXPECT_THAT(summary(),
              AllOf(HasSubstr("Most of your awaiting (75.0%) is spent in stock (app.py:9), in "
                              "asyncio.sleep."),
                    HasSubstr("0.800 task-s item"), Not(HasSubstr("timing"))));
}

}  // namespace
}  // namespace truestack
