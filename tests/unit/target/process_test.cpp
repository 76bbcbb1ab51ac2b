#include "target/process.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>

#include "target/process_tree.h"

namespace truestack {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Method = ThreadReader::Method;

// It runs each line that it is sent. `say` answers with a number.
constexpr const char* kPuppet = R"(
import ctypes, os, subprocess, sys, threading
def say(number=0): os.write(1, b"%d\n" % number)
def start(job):
    thread = threading.Thread(target=job, daemon=True)
    thread.start()
    say(thread.native_id)
    return thread
def park(): gate.wait()
def spin():
    while True: pass
def obey():
    for line in sys.stdin: exec(line, globals())
gate = threading.Event()
say()
obey()
)";

template <typename Condition>
bool eventually(Condition holds) {
  for (const int64_t deadline = now_ns() + 30 * kSecond; now_ns() < deadline;
       sleep_until(now_ns() + kMillisecond)) {
    if (holds()) return true;
  }
  return false;
}

std::vector<std::string> functions_in(const Reading& reading) {
  std::vector<std::string> names;
  for (const ThreadStack& stack : reading.stacks) {
    visit_shown(
        stack, false, [&](const PythonFrame& frame) { names.push_back(frame.code->code.name()); },
        [&](std::string_view marker) { names.emplace_back(marker); });
  }
  return names;
}

// A real Python, in a process group of its own.
class Puppet : public testing::Test {
 protected:
  void SetUp() override {
    std::array<int, 2> in{};
    std::array<int, 2> out{};
    ASSERT_EQ(pipe2(in.data(), O_CLOEXEC) | pipe2(out.data(), O_CLOEXEC), 0);
    orders_ = Descriptor(in[1]);
    answers_ = Descriptor(out[0]);
    pid = fork();
    if (pid == 0) {
      setpgid(0, 0);
      dup2(in[0], STDIN_FILENO);
      dup2(out[1], STDOUT_FILENO);
      execlp("python3", "python3", "-Wignore", "-c", kPuppet, nullptr);
      _exit(1);
    }
    close(in[0]);
    close(out[1]);
    ASSERT_EQ(answer(), 0) << "python3 did not start";
    target.tracer.leave_exit_of(pid);
    process.emplace(target, pid, now_ns());
    process->list_threads(now_ns());
    ASSERT_TRUE(process->find_python(Program::Search::Everywhere));
  }

  void TearDown() override {
    if (pid <= 0) return;
    kill(-pid, SIGKILL);
    waitpid(pid, nullptr, 0);
  }

  void send(const std::string& line) {
    ASSERT_GT(write(orders_.get(), (line + "\n").data(), line.size() + 1), 0);
  }

  pid_t answer() {
    std::string text;
    for (char c = 0; read(answers_.get(), &c, 1) == 1 && c != '\n';) text += c;
    return text.empty() ? -1 : std::stoi(text);
  }

  pid_t ask(const std::string& line) {
    send(line);
    return answer();
  }

  TargetThread& started(const std::string& job) {
    const pid_t tid = ask("thread = start(" + job + ")");
    process->list_threads(now_ns());
    process->bind_states();
    return *process->threads().at(tid);
  }

  // Until it is read in that way with that innermost function.
  ThreadReader::Result read_until(TargetThread& thread, const ThreadReader::Request& request,
                                  Method method, std::string_view function) {
    ThreadReader::Result result;
    EXPECT_TRUE(eventually([&] {
      thread.activity.poll();
      result = process->reader().read(thread, request);
      const auto names =
          result.reading ? functions_in(*result.reading) : std::vector<std::string>();
      return result.method == method && !names.empty() && names.back().ends_with(function);
    }));
    return result;
  }

  pid_t pid = 0;
  Target target{Tracer(kSecond)};
  std::optional<TargetProcess> process;

 private:
  Descriptor orders_;
  Descriptor answers_;
};

// A thread that shares our only CPU is never seen to run.
class RunningPuppet : public Puppet {
 protected:
  void SetUp() override {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    if (CPU_COUNT(&cpus) < 2) GTEST_SKIP() << "this takes two CPUs";
    Puppet::SetUp();
  }
};

TEST_F(Puppet, ANewThreadIsListedAndGetsItsOwnState) {
  EXPECT_THAT(process->bind_states(), ElementsAre(&process->thread(pid)));
  EXPECT_FALSE(process->list_threads(now_ns()));
  EXPECT_FALSE(process->may_have_new_states());

  const pid_t tid = ask("start(park)");
  EXPECT_TRUE(process->may_have_new_states());
  EXPECT_TRUE(process->list_threads(now_ns()));
  TargetThread& thread = *process->threads().at(tid);
  EXPECT_THAT(process->bind_states(), ElementsAre(&thread));
  EXPECT_THAT(process->bind_states(), IsEmpty());
  EXPECT_EQ(process->find_thread(thread.namespace_tid), &thread);
  ASSERT_EQ(thread.bindings.size(), 1);
  EXPECT_THAT(process->python()->name_of(thread.bindings[0].state),
              testing::Optional(testing::StartsWith("Thread-1")));
}

TEST_F(Puppet, AThreadIsGoneAtTheSecondListingThatLacksIt) {
  TargetThread& thread = started("park");
  const pid_t tid = thread.tid();
  const int64_t seen_ns = process->listed_ns();
  send("gate.set()");
  ASSERT_TRUE(eventually([&] { return !open_proc(pid, "task/" + std::to_string(tid)); }));

  process->list_threads(now_ns());
  EXPECT_FALSE(thread.is_gone());
  process->list_threads(now_ns());
  EXPECT_TRUE(thread.is_gone());
  EXPECT_EQ(thread.last_seen_ns, seen_ns);
  EXPECT_TRUE(process->forget_thread(tid));
  EXPECT_EQ(process->find_thread(tid), nullptr);
  EXPECT_FALSE(process->list_threads(now_ns()));
}

TEST_F(Puppet, AThreadThatTakesAnothersPlaceInTheCountIsFound) {
  const pid_t first = started("park").tid();
  send("gate.set(); thread.join(); gate.clear()");
  ASSERT_TRUE(eventually([&] { return !open_proc(pid, "task/" + std::to_string(first)); }));
  const pid_t second = ask("start(park)");
  process->doubt_listing();
  process->list_threads(now_ns());
  EXPECT_TRUE(process->threads().contains(second));
  EXPECT_TRUE(process->thread(first).last_seen_ns);
}

TEST_F(Puppet, IsReadThroughAnotherThreadOnceTheMainOneHasExited) {
  TargetThread& other = started("park");
  send("ctypes.CDLL(None).pthread_exit(None)");
  TargetThread& main = process->thread(pid);
  ASSERT_TRUE(eventually([&] { return main.activity.poll(), main.is_gone(); }));
  process->list_threads(now_ns());
  EXPECT_EQ(process->live_tid(), other.tid());
  EXPECT_FALSE(process->forget_thread(pid));
  EXPECT_FALSE(process->has_exited());
  EXPECT_FALSE(process->has_called_exec());
  read_until(other, {}, Method::Resting, "wait");
}

TEST_F(Puppet, AnExitIsNoExecAndComesBeforeTheReaping) {
  send("os._exit(0)");
  TargetThread& main = process->thread(pid);
  ASSERT_TRUE(eventually([&] { return main.activity.poll(), process->has_exited(); }));
  EXPECT_FALSE(process->has_called_exec());
  EXPECT_FALSE(process->is_reaped());
  waitpid(std::exchange(pid, 0), nullptr, 0);
  EXPECT_TRUE(process->is_reaped());
}

TEST_F(Puppet, AnExecIsToldAndItsProgramSearchedEverMoreRarely) {
  EXPECT_FALSE(process->has_called_exec());
  ask("os.execlp('sh', 'sh', '-c', 'echo 0; read line')");
  EXPECT_TRUE(process->has_called_exec());

  TargetProcess shell(target, pid, 0);
  EXPECT_FALSE(shell.search_for_python(0)) << "Python may yet start";
  EXPECT_NE(shell.program().identity(), process->program().identity());
  EXPECT_TRUE(shell.search_for_python(kSecond));
  EXPECT_FALSE(shell.search_for_python(kSecond + kMillisecond)) << "too early";
  EXPECT_EQ(shell.python(), nullptr);
  EXPECT_THAT(target.obstacles, IsEmpty());
}

TEST_F(Puppet, AForkThatIsGoneIsKnownByItsHeritage) {
  const pid_t child = ask("child = os.fork() or os._exit(0); os.wait(); say(child)");
  TargetProcess fork(target, child, now_ns());
  EXPECT_FALSE(fork.find_python(Program::Search::Everywhere));
  fork.inherit(process->program().heritage(), pid);
  EXPECT_EQ(fork.python()->runtime().address, process->python()->runtime().address);
  EXPECT_EQ(fork.program().identity(), process->program().identity());
  EXPECT_EQ(fork.program().origin().parent_pid, pid);
  EXPECT_EQ(fork.program().origin().command, command_line(pid));
}

TEST_F(Puppet, ATreeHasEachDescendantOnceAndNeverOurselves) {
  const pid_t grandchild =
      ask("shell = subprocess.Popen(['sh', '-c', 'sleep 60 & echo $!; wait'])");
  const pid_t child = ask("say(shell.pid)");
  EXPECT_THAT(process->thread(pid).activity.children(),
              testing::Conditional(kernel_lists_children(), ElementsAre(child), IsEmpty()));

  ProcessTree<TargetProcess> tree(
      [&](pid_t each) { return std::make_unique<TargetProcess>(target, each, now_ns()); });
  std::vector<pid_t> prepared;
  for (const pid_t root : {pid, child, getpid()})
    tree.follow(root, [&](pid_t each) { prepared.push_back(each); });
  EXPECT_THAT(prepared, ElementsAre(pid, child, grandchild));
  EXPECT_EQ(tree.add(child), nullptr);
  EXPECT_EQ(tree.add(getpid()), nullptr);

  ASSERT_TRUE(tree.find(pid)->find_python(Program::Search::Everywhere));
  EXPECT_EQ(tree.restart(pid).python(), nullptr);
  tree.forget_if([&](const TargetProcess& each) { return each.pid() == child; });
  EXPECT_EQ(tree.find(child), nullptr);
  EXPECT_EQ(tree.size(), 2);
}

TEST_F(Puppet, ASleeperIsReadExactlyWithoutAStop) {
  TargetThread& thread = started("park");
  size_t frames_while_still = 0;
  const auto result = read_until(
      thread,
      {.pauses = true,
       .while_still = [&](auto stacks) { frames_while_still = stacks[0].frames.size(); }},
      Method::Resting, "wait");
  ASSERT_TRUE(result.reading);
  EXPECT_TRUE(result.stands);
  EXPECT_THAT(functions_in(*result.reading), testing::Contains("park"));
  EXPECT_EQ(frames_while_still, result.reading->stacks[0].frames.size());
  EXPECT_EQ(target.tracer.stops(), 0);
  EXPECT_TRUE(read_until(thread, {.only_at_rest = true}, Method::Resting, "wait").stands);
}

TEST_F(RunningPuppet, IsStoppedOnlyIfThatIsAskedFor) {
  TargetThread& thread = started("spin");
  EXPECT_FALSE(read_until(thread, {}, Method::Peeked, "spin").stands);
  EXPECT_EQ(target.tracer.stops(), 0);
  read_until(thread, {.pauses = true}, Method::Stopped, "spin");
  EXPECT_EQ(status_number(read_proc(thread.tid(), "status"), "TracerPid"), 0);
}

TEST_F(RunningPuppet, GivesNoReadingIfOnlyOneAtRestIsWanted) {
  TargetThread& thread = started("spin");
  EXPECT_TRUE(eventually([&] {
    thread.activity.poll();
    const auto& result = process->reader().read(thread, {.pauses = true, .only_at_rest = true});
    EXPECT_EQ(result.reading.has_value(), result.stands);
    return !result.reading;
  }));
  EXPECT_EQ(target.tracer.stops(), 0);
}

TEST_F(RunningPuppet, WithoutTheGilItIsReadTwiceAndNotStopped) {
  ask("import hashlib; say()");
  TargetThread& thread = started("lambda: hashlib.pbkdf2_hmac('sha1', b'', b'', 2**30)");
  read_until(thread, {.insists = true}, Method::Twice, "<lambda>");
  read_until(thread, {.pauses = true}, Method::Twice, "<lambda>");
  EXPECT_EQ(target.tracer.stops(), 0);
}

}  // namespace
}  // namespace truestack
