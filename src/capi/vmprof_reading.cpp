// vmprof's API deals in the ids and addresses of its files, which a Profile no longer has.

#include <fmt/core.h>

#include <map>

#include "base/error.h"
#include "capi/boundary.h"
#include "formats/io/limits.h"
#include "formats/pprof/legacy.h"
#include "formats/vmprof/records.h"
#include "formats/vmprof/symbols.h"
#include "native/elf/elf_file.h"
#include "present/json/json_values.h"

namespace truestack::capi {
namespace {

using vmprof::Record;

class RawProfile {
 public:
  explicit RawProfile(Input& input) : widths_(widths_of(input)) {
    try {
      vmprof::RecordReader records(input);
      for (header_ = records.header(); const Record* record = records.next();) {
        header_ = records.header();
        note(*record);
        kTableLimit.check(names_.size() + stacks_.size(), input.name());
        kWholeFileLimit.check(name_bytes_, input.name());
        kHeldSampleLimit.check(samples_.size(), input.name());
      }
    } catch (const Malformed& problem) {
      if (samples_.empty()) {
        throw Error("{} {} before its first whole sample. Copy or record it again.", input.name(),
                    problem.what());
      }
      warning_ = fmt::format("{} {}. It was read up to its last whole record.", input.name(),
                             problem.what());
    }
    if (!header_.has_slots) return;
    if (auto warning = symbols_.add_side_file_of(input)) warning_ = std::move(warning);
    names_.assign(symbols_.python_names().begin(), symbols_.python_names().end());
  }

  void write(JsonWriter& json) const {
    json.field("period", header_.period_us).field("version", header_.version);
    json.field("memory", header_.has(vmprof::kMemory)).field("lines", header_.has(vmprof::kLines));
    json.field("tagged", header_.has(vmprof::kTagged)).field("mixed", symbols_.is_mixed(header_));
    json.field("real_time", header_.has(vmprof::kWallClock)).field("interpreter", interpreter_);
    json.field("start_ns", start_ns_).field("end_ns", end_ns_).field("warning", warning_);
    json.key("meta").begin_object();
    for (const auto& [key, value] : metadata_) json.field(key, value);
    json.end_object().key("ranges").begin_array();
    for (const auto& [end, mapping] : symbols_.mappings()) {
      if (!mapping.path.empty())
        json.begin_array().value(mapping.path).value(mapping.start).value(end).end_array();
    }
    json.end_array().key("names").begin_array();
    for (const auto& [id, name] : names_)
      write_word(json.begin_array(), id).value(name).end_array();
    json.end_array();
    write_samples(json);
  }

 private:
  struct RawSample {
    size_t stack;
    uint64_t count;
    uint64_t thread;
    uint64_t resident_kib;
    std::optional<int64_t> time_ns;
  };

  static vmprof::Widths widths_of(Input& input) {
    refuse_legacy_pprof(input);
    if (const auto widths = vmprof::find_widths(input.peek(40))) return *widths;
    throw Error(fmt::format(input.peek(1).empty()
                                ? fmt::runtime("{} is empty. Call disable() before reading it.")
                                : fmt::runtime("{} is not a vmprof file. Try truestack.load()."),
                            input.name()));
  }

  void note(const Record& record) {
    switch (record.marker) {
      case vmprof::kSample:
        samples_.push_back({stacks_.try_emplace(record.words, stacks_.size()).first->second,
                            record.count, record.thread, record.resident_kib, record.time_ns});
        break;
      case vmprof::kPythonSymbol:
        symbols_.add_python(record.id, record.text);
        [[fallthrough]];
      case vmprof::kNativeSymbol:
        names_.emplace_back(record.id, record.text);
        name_bytes_ += record.text.size();
        break;
      case vmprof::kInterpreter:
      case vmprof::kHeader:
        interpreter_ = record.text;
        break;
      case vmprof::kStartTime:
        start_ns_ = record.time_ns;
        break;
      case vmprof::kMetadata:
        metadata_[record.key] = record.text;
        name_bytes_ += record.key.size() + record.text.size();
        break;
      case vmprof::kTrailer:
        symbols_.add_maps(record.text);
        end_ns_ = record.time_ns;
        break;
    }
  }

  // Since 2016, vmprof reads words as signed.
  JsonWriter& write_word(JsonWriter& json, uint64_t word) const {
    if (symbols_.is_mixed(header_)) return json.value(word);
    return json.value(widths_.address == 4 ? static_cast<int32_t>(word)
                                           : static_cast<int64_t>(word));
  }

  void write_samples(JsonWriter& json) const {
    json.key("stacks").begin_array();
    for (const auto& [words, number] : stacks_) {
      json.begin_array().value(number).begin_array();
      for (const uint64_t word : words) write_word(json, word);
      json.end_array().end_array();
    }
    json.end_array().key("samples").begin_array();
    for (const RawSample& sample : samples_) {
      write_word(json.begin_array().value(sample.stack).value(sample.count), sample.thread);
      json.value(sample.resident_kib).value(sample.time_ns).end_array();
    }
    json.end_array();
  }

  vmprof::Widths widths_;
  vmprof::Header header_;
  Stacks unused_;
  vmprof::Symbols symbols_{unused_};
  std::vector<std::pair<uint64_t, std::string>> names_;  // an id may have several
  uint64_t name_bytes_ = 0;
  std::map<std::vector<uint64_t>, size_t> stacks_;
  std::vector<RawSample> samples_;
  std::map<std::string, std::string> metadata_;
  std::optional<std::string> interpreter_;
  std::optional<std::string> warning_;
  std::optional<int64_t> start_ns_;
  std::optional<int64_t> end_ns_;
};

}  // namespace

// Reads `path` or, if that is null, `bytes`. Returns the records as a JSON object.
TRUESTACK_EXPORT char* truestack_vmprof_read(const char* path, const char* bytes, size_t size,
                                             char** error) {
  return guarded(error, [&] {
    Input input = path != nullptr ? Input(path) : Input::from_bytes({bytes, size});
    return hand_over(json_object([&](JsonWriter& json) { RawProfile(input).write(json); }));
  });
}

// The functions of an ELF file, as a JSON array of [start, end, name]. Empty if it can't be read.
TRUESTACK_EXPORT char* truestack_elf_functions(const char* path, char** error) {
  return guarded(error, [&] {
    Symbols symbols;
    if (const auto file = ElfFile::open(path)) file->add_symbols_to(symbols);
    std::string text;
    JsonWriter json(text);
    json.begin_array();
    for (const auto& [start, range] : symbols)
      json.begin_array().value(start).value(range.end).value(range.value).end_array();
    json.end_array();
    return hand_over(text);
  });
}

}  // namespace truestack::capi
