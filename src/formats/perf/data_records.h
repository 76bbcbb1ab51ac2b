#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The layout of perf.data's parts, from <linux/perf_event.h> and perf.data-file-format.txt.
// Everything here throws Malformed.
namespace truestack::perf {

// An event that was recorded, and what its samples hold.
struct EventType {
  std::string name;
  uint64_t period = 0;  // 0 if it varies
  uint64_t sample_fields = 0;
  uint64_t read_format = 0;
  uint16_t max_stack = 0;
  bool has_trailers = false;     // whether other records end with a time and an id
  bool is_dummy = false;         // only carries mappings and names
  bool needs_unwinding = false;  // the callers are in a copy of the stack or in branch records
};

// For errors at a limit, where the file's name is not at hand.
constexpr std::string_view kSubject = "the recording";

// About what a std::map takes for a small entry.
constexpr size_t kEntryBytes = 64;

// Those kinds of the kernel's records that a profile needs.
struct Record {
  enum class Kind : uint8_t {
    Sample,
    UserChain,
    Mapping,
    Name,
    Exec,
    Fork,
    LostRecords,
    LostSamples
  };

  struct Address {
    uint64_t value;
    bool in_kernel;
    bool is_return;  // it points after the call, which may be after the function
  };

  Kind kind{};
  std::optional<uint64_t> time;
  int32_t pid = 0;
  int32_t tid = 0;

  size_t event = 0;  // Sample and UserChain
  uint64_t period = 0;
  std::vector<Address> chain;  // innermost first
  bool is_truncated = false;
  std::optional<uint64_t> cookie;  // matches a sample with the UserChain that it still lacks

  uint64_t start = 0;  // Mapping
  uint64_t size = 0;   // also the number lost
  uint64_t file_offset = 0;
  std::string build_id;
  std::string name;  // also Name and Exec

  int32_t parent_pid = 0;  // Fork
  int32_t parent_tid = 0;
};

// What a file says about itself, and the decoder of the records that depend on that.
class Recording {
 public:
  // A perf_event_attr, and the ids by which records refer to it.
  void add_event(std::string_view attributes, std::string_view ids);
  void add_feature(uint64_t feature, std::string_view content);
  void add_build_id(uint16_t misc, std::string_view body);

  // Nothing for a record of no interest.
  std::optional<Record> decode(uint32_t type, uint16_t misc, std::string_view body) const;

  const std::vector<EventType>& events() const { return events_; }
  const std::string& command() const { return command_; }
  const std::string& kernel_release() const { return kernel_release_; }
  bool is_part_of_folder() const { return is_part_of_folder_; }
  std::string build_id_of(const std::string& path) const;
  bool has_build_ids() const { return !build_ids_.empty(); }

 private:
  size_t event_of(std::string_view body, bool is_sample) const;
  Record decode_sample(uint16_t misc, std::string_view body) const;
  void read_trailer(std::string_view body, Record& record) const;
  void name_events(std::string_view descriptions);

  std::vector<EventType> events_;
  std::map<uint64_t, size_t> events_by_id_;
  std::map<std::string, std::string> build_ids_;
  uint64_t held_bytes_ = 0;
  std::string command_;
  std::string kernel_release_;
  bool is_part_of_folder_ = false;
};

struct RecordHeader {
  static constexpr size_t kSize = 8;

  uint32_t type;
  uint16_t misc;
  size_t body_size;

  static RecordHeader of(std::string_view bytes);
};

}  // namespace truestack::perf
