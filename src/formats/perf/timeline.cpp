#include "formats/perf/timeline.h"

#include <algorithm>
#include <filesystem>

#include "formats/io/limits.h"

namespace truestack::perf {
namespace {

std::string folder_of(const std::string& path) {
  if (path.empty()) return "";
  const std::string folder = std::filesystem::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

size_t size_of(const Record& record) {
  return sizeof record + record.chain.size() * sizeof(Record::Address) + record.name.size() +
         kEntryBytes;
}

}  // namespace

Timeline::Timeline(const Recording& recording, const std::string& path, Profile& profile,
                   Sink& sink)
    : recording_(recording),
      profile_(profile),
      builder_(profile, sink),
      spaces_(recording, profile.stacks, folder_of(path)) {}

void Timeline::add(Record record) {
  // Some files have no rounds. So much is far more than the buffers of a round hold.
  constexpr size_t kMostPendingBytes = 128U << 20U;
  if (!record.time) {
    apply(record);
    return;
  }
  const uint64_t time = *record.time;
  latest_ = std::max(latest_, time);
  pending_bytes_ += size_of(record);
  pending_.emplace(time, std::move(record));
  while (pending_bytes_ > kMostPendingBytes) apply_until(pending_.begin()->first);
}

void Timeline::end_round() { apply_until(std::exchange(previous_round_, latest_)); }

void Timeline::apply_until(uint64_t time) {
  while (!pending_.empty() && pending_.begin()->first <= time) {
    const auto oldest = pending_.extract(pending_.begin());
    pending_bytes_ -= size_of(oldest.mapped());
    apply(oldest.mapped());
  }
}

void Timeline::apply(const Record& record) {
  switch (record.kind) {
    case Record::Kind::Sample:
      add_sample(record);
      break;
    case Record::Kind::UserChain:
      name_frames(record);
      builder_.add_user_chain(record.tid, record.cookie.value_or(0), sample_.frames);
      break;
    case Record::Kind::Mapping:
      spaces_.map(record);
      break;
    case Record::Kind::Exec:
      spaces_.exec(record.pid);
      [[fallthrough]];
    case Record::Kind::Name:
      names_[record.tid] = record.name;
      break;
    case Record::Kind::Fork:
      names_[record.tid] = names_[record.parent_tid];
      if (record.pid == record.parent_pid) break;
      spaces_.fork(record.parent_pid, record.pid);
      builder_.set_parent(record.pid, record.parent_pid);
      break;
    case Record::Kind::LostRecords:
      lost_records_ += record.size;
      break;
    case Record::Kind::LostSamples:
      lost_samples_ += record.size;
      break;
  }
  kTableLimit.check(names_.size(), kSubject);
}

void Timeline::choose_event(const std::string& event) {
  builder_.choose_event(event);
  has_chosen_event_ = true;
}

void Timeline::add_sample(const Record& record) {
  const auto& events = recording_.events();
  if (!std::exchange(has_chosen_event_, true)) {
    const auto first = std::ranges::find(events, false, &EventType::is_dummy);
    if (first != events.end()) builder_.choose_event(first->name);
  }
  if (!first_event_) first_event_ = events[record.event].name;
  if (!builder_.keeps(events[record.event].name)) return;
  has_kept_sample_ = true;
  sample_.command = names_[record.tid];
  sample_.pid = record.pid;
  sample_.tid = record.tid;
  sample_.time_ns.reset();
  if (record.time) sample_.time_ns = static_cast<int64_t>(*record.time & INT64_MAX);
  sample_.period = record.period;
  sample_.cookie = record.cookie;
  name_frames(record);
  // The user chain starts with the sample's own address, if that is not the kernel's.
  sample_.has_user_frame = !record.chain.empty() && !record.chain.back().in_kernel;
  builder_.add(sample_);
}

void Timeline::name_frames(const Record& record) {
  sample_.frames.clear();
  for (const Record::Address& address : record.chain)
    sample_.frames.push_back(spaces_.frame_at(record.pid, address));
  if (record.is_truncated) sample_.frames.push_back(profile_.stacks.marker(kTruncatedMarker));
}

std::optional<std::string> Timeline::flush() {
  apply_until(UINT64_MAX);
  return has_kept_sample_ ? std::nullopt : first_event_;
}

void Timeline::finish(const std::string& input_name) {
  apply_until(UINT64_MAX);
  builder_.finish(input_name);
  // Newer versions of perf state the same losses in both ways.
  profile_.info.quality.lost = std::max(lost_records_, lost_samples_);
  profile_.info.quality.truncated = builder_.truncated();
  for (std::string& warning : spaces_.warnings())
    profile_.warnings.emplace_back(std::move(warning));
}

}  // namespace truestack::perf
