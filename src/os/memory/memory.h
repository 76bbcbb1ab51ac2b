#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "os/io/descriptor.h"
#include "os/memory/address.h"

namespace truestack {

struct Transfer {
  Range from;
  void* to = nullptr;
  bool done = false;
};

enum class PageState : uint8_t { Absent, Swapped, Private, Shared };  // the last with a fork

constexpr bool is_in_memory(PageState state) { return state >= PageState::Private; }

// The memory of a target. Reads fail routinely, and what they return is untrusted.
class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;

  // Copies in the given order, as close together in time as it can. Each succeeds or fails alone.
  virtual void read_all(std::span<Transfer> transfers) = 0;

  // Why the next three can't be used, and the remedy.
  virtual std::optional<std::string> why_unsearchable() { return std::nullopt; }

  // These three serve a search of the whole heap, which must leave the target as it is. The heap is
  // in private mappings of no file, and each kPageBytes of it have a state.
  virtual std::vector<Range> heap_mappings() { return {}; }
  virtual std::vector<PageState> page_states(Range range) {
    std::vector<PageState> states(range.size / kPageBytes, PageState::Private);
    return states;
  }
  // Slower than read_all, which gives the target its own copy of a page that it shares.
  virtual void read_shared(std::span<Transfer> transfers) { read_all(transfers); }

  bool read(Range from, void* to) {
    Transfer transfer{from, to};
    read_all({&transfer, 1});
    return transfer.done;
  }

  template <typename T>
  std::optional<T> read(Address address) {
    T value{};
    return read({address, sizeof value}, &value) ? std::optional(value) : std::nullopt;
  }

  // Null if it can't be read.
  Address pointer(Address address) { return read<Address>(address).value_or(Address::Null); }

  std::optional<std::string> bytes(Range from) {
    std::string result(from.size, '\0');
    if (!read(from, result.data())) return std::nullopt;
    return result;
  }
};

class ProcessMemory final : public Memory {
 public:
  explicit ProcessMemory(pid_t pid) : pid_(pid) {}

  void read_all(std::span<Transfer> transfers) override;
  std::optional<std::string> why_unsearchable() override;
  std::vector<Range> heap_mappings() override;
  std::vector<PageState> page_states(Range range) override;
  void read_shared(std::span<Transfer> transfers) override;

  // Any live thread serves. The main thread doesn't, once it has exited before the others.
  void read_through(pid_t tid) { pid_ = tid; }

 private:
  bool fall_back_to_file();

  pid_t pid_;
  bool needs_file_ = false;  // a sandbox refuses process_vm_readv
  Descriptor file_;          // /proc/PID/mem
  Descriptor page_map_;
};

}  // namespace truestack
