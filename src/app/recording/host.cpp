#include "app/recording/host.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "app/recording/record.h"
#include "app/wire.h"
#include "base/text_fields.h"
#include "os/libc_gaps.h"
#include "os/process/access.h"
#include "os/process/proc.h"
#include "os/self/signals.h"

namespace truestack {
namespace {

void tell_host(HostSignal signal, const std::string& line = "") {
  const std::string report = static_cast<char>(signal) + line;
  for (std::string_view rest = report; !rest.empty();) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(send(STDIN_FILENO, rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent < 0) return;  // the file is saved all the same
    rest.remove_prefix(static_cast<size_t>(sent));
  }
}

bool ask_host(HostSignal signal, const std::string& line = "") {
  tell_host(signal, line);
  char answer = 0;
  if (TEMP_FAILURE_RETRY(read(STDIN_FILENO, &answer, 1)) != 1)
    throw Error("the program no longer wants to be recorded.");
  return answer != 0;
}

// The signal alone proves nothing: that for the host's last answer may come after we have read it.
void stop_if_asked(int /*signal*/) {
  const int saved_errno = errno;
  if (pollfd host{STDIN_FILENO, POLLIN}; TEMP_FAILURE_RETRY(poll(&host, 1, 0)) > 0) raise(SIGTERM);
  errno = saved_errno;
}

// All of our own are closed on exec.
void close_descriptors_of_host() {
  for (const int fd : list_ids("/proc/self/fd")) {
    if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0) close(fd);
  }
}

Tell telling(HostSignal signal) {
  return [signal](const Notice& notice) { tell_host(signal, as_line(notice)); };
}

// Returns what could be taken.
uint64_t take_from(std::optional<uint64_t>& figure, uint64_t amount) {
  const uint64_t taken = std::min(figure.value_or(0), amount);
  figure = figure.value_or(0) - taken;
  return taken;
}

}  // namespace

bool record_for_host(const RecordRequest& request) {
  close_descriptors_of_host();
  const Tell warn = telling(HostSignal::Warning);
  const Tell fail = telling(HostSignal::Failure);
  const Tell summarise = telling(HostSignal::Summary);
  Terminal terminal = Terminal::of(STDIN_FILENO);
  terminal.width = parse_integer<size_t>(request.host.width).value_or(terminal.width);
  try {
    const Outcome outcome = record(request, {warn, fail, warn, [&] { return terminal; }});
    if (outcome.has_failed) return false;
    for (std::string_view rest = outcome.summary; !rest.empty();) summarise(take_until(rest, '\n'));
    std::ranges::for_each(outcome.notes, summarise);
    std::string digits;
    for (const uint8_t byte : outcome.path) digits += fmt::format("{:02x}", byte);
    tell_host(HostSignal::HasSaved, digits + '\n');
    return true;
  } catch (const std::exception& error) {
    fail(notice_of(error));
    return false;
  }
}

void greet_host(pid_t pid) {
  // Admitting us would take the right from whoever has it now, as all ranks of an MPI job do.
  if (why_unreadable(pid)) ask_host(HostSignal::NeedsAdmission);
}

bool ask_host_for_agent(const std::string& folder) {
  return ask_host(HostSignal::OffersAgent, folder + '\n');
}

void listen_to_host(pid_t pid) {
  // The host can't send the signal itself: it may have dropped the privileges that we still have.
  catch_signal(SIGTERM);
  signal(SIGIO, stop_if_asked);
  if (fcntl(STDIN_FILENO, F_SETOWN, getpid()) != 0 || fcntl(STDIN_FILENO, F_SETFL, O_ASYNC) != 0) {
    throw Error(fmt::format("cannot listen to the program: {}. Use 'truestack record -p {}'.",
                            describe_errno(errno), pid));
  }
  stop_if_asked(SIGIO);
}

HostFilter::HostFilter(const HostOptions& options, pid_t pid, Profile& profile, Sink& next)
    : ForwardingSink({&next}),
      stacks_(profile.stacks),
      info_(profile.info),
      title_(options.cell.title) {
  if (options.cell.thread) cell_.emplace(options.cell, pid, profile);
  for (const std::string& file : options.own_files) own_files_.push_back(stacks_.intern(file));
  for (const std::string& file : options.wrappers) wrappers_.push_back(stacks_.intern(file));
}

const HostFilter::Cleaned& HostFilter::clean(StackId stack) {
  while (cleaned_.size() <= index_of(stack)) clean_next_stack();
  return cleaned_[index_of(stack)];
}

void HostFilter::add_heap(const HeapChange& change) {
  const Cleaned& cleaned = clean(change.stack);
  HeapChange kept = change;
  kept.stack = cleaned.stack;
  if (!cleaned.is_own && (!cell_ || cell_->sift(kept))) ForwardingSink::add_heap(kept);
}

void HostFilter::add_sample(const Sample& sample) {
  const Cleaned& cleaned = clean(sample.stack);
  Sample kept = sample;
  kept.stack = cleaned.stack;
  if (cleaned.is_own || (cell_ && !cell_->sift(kept))) {
    leave_out(sample);
    return;
  }
  if (!info_[sample.measure].is_task_time()) outside_cell_.erase(sample.thread);
  ForwardingSink::add_sample(kept);
}

void HostFilter::add_loss(const Loss& loss) {
  if (outside_cell_.contains(loss.thread))
    take_from(info_.quality.lost, loss.count);
  else
    ForwardingSink::add_loss(loss);
}

void HostFilter::leave_out(const Sample& sample) {
  if (info_.is_in(Mode::Cpu, sample)) {
    left_out_cpu_ns_ +=
        static_cast<uint64_t>(sample.weight * info_.measure().nanoseconds().value_or(0));
  }
  // A kernel's idle threads have most of its samples, and those say nothing of the cell's quality.
  if (!cell_ || info_[sample.measure].is_task_time()) return;
  if (!stacks_.is_marker(stacks_[sample.stack].frame, kMissedMarker))
    take_from(info_.quality.observations, sample.count);
  outside_cell_.insert(sample.thread);
}

void HostFilter::clean_next_stack() {
  const auto [caller, frame] = stacks_[static_cast<StackId>(cleaned_.size())];
  const StringId file = stacks_[stacks_[frame].function].file;
  Cleaned cleaned = cleaned_[index_of(caller)];
  cleaned.is_own = cleaned.is_own || std::ranges::count(own_files_, file) != 0;
  if (!cleaned.is_own && std::ranges::count(wrappers_, file) == 0)
    cleaned.stack = stacks_.push(cleaned.stack, frame);
  cleaned_.push_back(cleaned);
}

void HostFilter::flush() {
  left_out_cpu_ns_ -= take_from(info_.quality.kernel_cpu_ns, left_out_cpu_ns_);
  if (cell_) info_.command = title_;
  ForwardingSink::flush();
  if (!std::exchange(has_started_, true)) tell_host(HostSignal::HasStarted);
}

}  // namespace truestack
