#include "os/process/family_clock.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "os/process/thread_activity.h"

namespace truestack {
namespace {

int64_t clock_tick_ns() {
  static const int64_t tick_ns = kSecond / sysconf(_SC_CLK_TCK);
  return tick_ns;
}

// Raises `counted` to `total`, and returns by how much.
int64_t catch_up(int64_t& counted, int64_t total) {
  const int64_t rise = std::max<int64_t>(total - counted, 0);
  counted += rise;
  return rise;
}

}  // namespace

uint64_t ticks_since_boot(int64_t ago_ns) {
  const int64_t time_ns = read_clock(CLOCK_BOOTTIME).value_or(0) - ago_ns;
  return static_cast<uint64_t>(std::max<int64_t>(time_ns, 0) / clock_tick_ns());
}

std::optional<ProcessStat> ProcessStat::parse(std::string_view text) {
  enum Field : uint8_t {
    kParent = 4,
    kChildrenUser = 16,
    kChildrenSystem = 17,
    kThreads = 20,
    kBirth = 22,
  };
  const uint64_t threads = stat_field(text, kThreads);
  if (threads == 0) return std::nullopt;
  const char state = text[text.rfind(')') + 2];
  if (state == 'X') return std::nullopt;
  const auto time = [&](Field field) {
    return static_cast<int64_t>(stat_field(text, field)) * clock_tick_ns();
  };
  return ProcessStat{.parent = static_cast<pid_t>(stat_field(text, kParent)),
                     .birth_ticks = stat_field(text, kBirth),
                     .children_ns = time(kChildrenUser) + time(kChildrenSystem),
                     .is_zombie = state == 'Z' && threads == 1,
                     .is_busy = state == 'R' || state == 'D'};
}

bool FamilyClock::add(pid_t pid) {
  constexpr int kMostGenerations = 32;
  if (pid == getpid()) return false;
  const auto [entry, is_new] = members_.try_emplace(pid, pid);
  Member& member = entry->second;
  if (!is_new) return !member.use.is_gone;
  const auto stat = ProcessStat::parse(member.stat.read().value_or(""));
  if (!stat || !read_own(member)) {
    members_.erase(entry);
    return false;
  }
  member.use.parent = stat->parent;
  member.birth_ticks = stat->birth_ticks;
  if (stat->birth_ticks < start_ticks_) {
    member.use.own_ns = 0;
    member.children_ns = stat->children_ns;
  }
  // Through a parent that we don't know, its time would come a second time.
  add_if_of_family(stat->parent, kMostGenerations);
  return true;
}

bool FamilyClock::add_if_of_family(pid_t pid, int generations) {
  if (members_.contains(pid) || pid == getpid()) return true;
  if (pid <= 1 || generations == 0) return false;
  const auto stat = ProcessStat::parse(read_proc(pid, "stat"));
  return stat && add_if_of_family(stat->parent, generations - 1) && add(pid);
}

void FamilyClock::find_children() {
  std::vector<pid_t> pending;
  for (auto& [pid, member] : members_) {
    if (!member.use.is_gone && read_own(member) && member.own_ns != member.own_at_search_ns)
      pending.push_back(pid);
  }
  while (!pending.empty()) {
    Member& member = members_.at(pending.back());
    pending.pop_back();
    member.own_at_search_ns = member.own_ns;
    for (const pid_t child : list_children(member.use.pid)) {
      if (!members_.contains(child) && add(child)) pending.push_back(child);
    }
  }
}

void FamilyClock::restart() {
  start_ticks_ = ticks_since_boot();
  read();
  find_children();
}

// The kernel has its time to the microsecond, and that of its children too.
void FamilyClock::note_reaped(const Child::Reaped& reaped) {
  Member& member = members_.try_emplace(reaped.pid, reaped.pid).first->second;
  if (member.use.is_gone) return;
  member.use.parent = getpid();
  member.use.own_ns += catch_up(member.own_ns, reaped.own_ns);
  count_reaped_children(member, reaped.total_ns - member.own_ns);
  end(member);
}

bool FamilyClock::read_own(Member& member) {
  const std::optional<int64_t> own_ns = member.clock.read_ns();
  if (own_ns) member.use.own_ns += catch_up(member.own_ns, *own_ns);
  return own_ns.has_value();
}

void FamilyClock::glance() {
  const pid_t self = getpid();
  for (auto& [pid, member] : members_) {
    const pid_t parent = member.use.parent;
    if (!member.use.is_gone && parent != self && !members_.contains(parent)) read_own(member);
  }
}

void FamilyClock::glance_at(pid_t pid) {
  const auto found = members_.find(pid);
  if (found == members_.end() || found->second.use.is_gone) return;
  Member& member = found->second;
  if (std::exchange(member.own_at_glance_ns, member.own_ns) != member.own_ns) read_own(member);
}

// One that has not run has reaped no one. But it may have a new parent, so the caller can insist.
void FamilyClock::update(Member& member, bool insists) {
  if (member.use.is_gone) return;
  const std::optional<int64_t> own_ns = member.clock.read_ns();
  if (!own_ns) {
    end(member);
    return;
  }
  if (!insists && *own_ns == member.own_at_stat_ns) return;

  std::optional<std::string_view> text = member.stat.read();
  std::optional<ProcessStat> stat = ProcessStat::parse(text.value_or(""));
  if (!stat) {
    // The pid may have a new owner. And a process seems dead for a moment when a thread calls exec.
    member.stat.close();
    text = member.stat.read();
    stat = ProcessStat::parse(text.value_or(""));
  }
  if (stat ? stat->birth_ticks != member.birth_ticks : text || !member.clock.read_ns()) {
    end(member);
    return;
  }
  member.use.own_ns += catch_up(member.own_ns, *own_ns);
  if (!stat) return;  // hidden from us, or we have no descriptor to spare

  member.own_at_stat_ns = *own_ns;
  member.use.parent = stat->parent;
  if (!std::exchange(member.is_zombie, stat->is_zombie) && stat->is_zombie)
    update_children_of(member.use.pid);
  count_reaped_children(member, stat->children_ns);
}

void FamilyClock::update_children_of(pid_t pid) {
  for (auto& [child, member] : members_) {
    if (member.use.parent == pid) update(member, true);
  }
}

// The kernel marks a child as dead before it adds to the sum. So if we look at the children after
// the sum, we know of each that is in it.
void FamilyClock::count_reaped_children(Member& member, int64_t children_ns) {
  if (children_ns <= member.children_ns) return;
  update_children_of(member.use.pid);
  member.use.children_ns += catch_up(member.children_ns, children_ns);
}

void FamilyClock::end(Member& member) {
  member.use.is_gone = true;
  update_children_of(member.use.pid);
  gone_.push_back(member.use.pid);
  if (const auto parent = members_.find(member.use.parent); parent != members_.end())
    parent->second.children_ns += member.own_ns + member.children_ns;
}

std::vector<FamilyClock::Use> FamilyClock::read() {
  for (auto& [pid, member] : members_) update(member, false);
  std::vector<Use> uses;
  for (const pid_t pid : std::exchange(gone_, {}))
    uses.push_back(members_.extract(pid).mapped().use);
  for (auto& [pid, member] : members_) {
    if (member.use.own_ns != 0 || member.use.children_ns != 0)
      uses.push_back(std::exchange(member.use, {pid, member.use.parent}));
  }
  return uses;
}

bool FamilyClock::is_any_alive() const {
  return std::ranges::any_of(members_, [](const auto& entry) {
    return !entry.second.use.is_gone && !entry.second.is_zombie;
  });
}

}  // namespace truestack
