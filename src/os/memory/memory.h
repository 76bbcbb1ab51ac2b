#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>

#include "os/io/descriptor.h"
#include "os/memory/address.h"

namespace truestack {

struct Transfer {
  Range from;
  void* to = nullptr;
  bool done = false;
};

// The memory of a target. Reads fail routinely, and what they return is untrusted.
class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;

  // Copies in the given order, as close together in time as it can. Each succeeds or fails alone.
  virtual void read_all(std::span<Transfer> transfers) = 0;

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

  // Any live thread serves. The main thread doesn't, once it has exited before the others.
  void read_through(pid_t tid) { pid_ = tid; }

 private:
  bool fall_back_to_file();

  pid_t pid_;
  Descriptor file_;  // /proc/PID/mem, where a sandbox refuses process_vm_readv
};

}  // namespace truestack
