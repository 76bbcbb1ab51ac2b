#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "formats/common/units.h"
#include "formats/io/spool.h"
#include "formats/transform/omissions.h"
#include "formats/vmprof/records.h"
#include "formats/vmprof/symbols.h"
#include "formats/vmprof/vmprof.h"
#include "os/process/proc.h"

namespace truestack {
namespace vmprof {
namespace {

// Names may come after the samples that use them, so the file is read twice.
class Reader {
 public:
  Reader(Input& input, Profile& profile, Sink& sink)
      : input_(input), file_(input), profile_(profile), sink_(sink), symbols_(profile.stacks) {}

  void read() {
    std::optional<Malformed> problem;
    try {
      read_all_but_samples();
      if (!has_trailer_) throw Malformed(true);
    } catch (const Malformed& found) {
      problem = found;
    }
    if (auto warning = header_.has_slots ? symbols_.add_side_file_of(input_) : std::nullopt)
      profile_.warnings.emplace_back(std::move(*warning));
    if (problem) judge(*problem);

    Info& info = profile_.info;
    if (header_.period_us > 0)
      info.measure().period_ns = nearest_integer(static_cast<double>(header_.period_us) * 1e3);
    info.measure().mode = header_.has(kWallClock) ? Mode::Wall : Mode::Cpu;
    info.has_times =
        header_.version >= 7 && header_.has(kWallClock);  // otherwise they are CPU times
    process_ = profile_.processes.add({.command = profile_.stacks.intern(info.command)});
    if (samples_ > 0) read_samples();
  }

 private:
  struct ThreadSoFar {
    ThreadId id{};
    std::optional<int64_t> time_ns;
  };

  void read_all_but_samples() {
    Input stream = file_.stream(0, file_.size(), input_.name(), "Reading names");
    RecordReader records(stream);
    while (const Record* record = records.next()) {
      header_ = records.header();
      note(*record);
      symbols_.check_limits(input_.name());
    }
  }

  void note(const Record& record) {
    Info& info = profile_.info;
    switch (record.marker) {
      case kSample:
        ++samples_;
        earliest_ns_ = std::min(earliest_ns_, record.time_ns.value_or(0));
        break;
      case kPythonSymbol:
        symbols_.add_python(record.id, record.text);
        break;
      case kNativeSymbol:
        symbols_.add_native(record.id, record.text);
        break;
      case kStartTime:
        if (record.time_ns > 0) info.start_unix_ns = record.time_ns;
        start_ns_ = record.time_ns;
        break;
      case kMetadata:
        if (record.key == "argv") info.command = valid_utf8(masked_command(record.text));
        break;
      case kTrailer:
        symbols_.add_maps(record.text);
        if (start_ns_ && record.time_ns > start_ns_)
          info.duration_ns = *record.time_ns - *start_ns_;
        has_trailer_ = true;
        break;
      default:
        break;
    }
  }

  void judge(const Malformed& problem) {
    if (samples_ == 0) {
      throw Error(fmt::format("{} {} before its first whole sample. Copy or record it again.",
                              input_.name(), problem.what()));
    }
    note_damage(profile_, fmt::format("{} {}. It was read up to its last whole record, and {} "
                                      "functions have no name, because "
                                      "vmprof writes names last.",
                                      input_.name(), problem.what(),
                                      symbols_.python_names().empty() ? "its" : "perhaps some"));
  }

  void read_samples() {
    Input stream = file_.stream(0, file_.size(), input_.name(), "Reading samples");
    RecordReader records(stream);
    for (uint64_t left = samples_; left > 0;) {
      const Record* record = records.next();
      expect(record != nullptr);
      if (record->marker != kSample) continue;
      deliver(*record);
      --left;
    }
  }

  void deliver(const Record& record) {
    ThreadSoFar& thread = threads_[record.thread];
    if (thread.id == ThreadId::None) {
      // The word is the address of a thread state, not a tid.
      const std::string name = record.thread == 0 ? "" : fmt::format("{:#x}", record.thread);
      thread.id = profile_.threads.add({.process = process_, .name = profile_.stacks.intern(name)});
    }
    Sample sample{.count = record.count,
                  .weight = static_cast<double>(record.count),
                  .thread = thread.id,
                  .stack = symbols_.stack_of(header_, record.words)};
    if (record.time_ns)
      sample.weight = weigh(*record.time_ns, header_.has(kWallClock) ? thread.time_ns : latest_ns_);
    if (profile_.info.has_times) sample.time_ns = *thread.time_ns - earliest_ns_;
    if (!header_.has(kWallClock)) sample.state.set(StateBit::OnCpu, true);
    if (record.resident_kib != 0 &&
        std::exchange(resident_kib_, record.resident_kib) != record.resident_kib) {
      sink_.add_memory({sample.time_ns, process_, record.resident_kib * 1024});
    }
    sink_.add_sample(sample);
  }

  // As vmprof does it: a sample also stands for the signals that were lost before it.
  double weigh(int64_t time_ns, std::optional<int64_t>& latest_ns) const {
    const int64_t gap = std::min(time_ns - latest_ns.value_or(time_ns), kSecond);
    latest_ns = std::max(time_ns, latest_ns.value_or(time_ns));
    if (!profile_.info.period_ns()) return 1;
    return std::max(1.0,
                    static_cast<double>(gap) / static_cast<double>(*profile_.info.period_ns()));
  }

  Input& input_;
  Spool file_;
  Profile& profile_;
  Sink& sink_;
  Symbols symbols_;
  Header header_;
  bool has_trailer_ = false;
  uint64_t samples_ = 0;
  std::optional<int64_t> start_ns_;
  int64_t earliest_ns_ = INT64_MAX;
  std::optional<int64_t> latest_ns_;
  ProcessId process_{};
  std::unordered_map<uint64_t, ThreadSoFar> threads_;
  uint64_t resident_kib_ = 0;
};

}  // namespace
}  // namespace vmprof

bool looks_like_vmprof(std::string_view start) { return vmprof::find_widths(start).has_value(); }

void read_vmprof(Input& input, Profile& profile, Sink& sink) {
  try {
    vmprof::Reader(input, profile, sink).read();
  } catch (const Malformed&) {
    throw Error(fmt::format("{} changed while it was read. Try again.", input.name()));
  }
}

}  // namespace truestack
