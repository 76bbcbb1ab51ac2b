#pragma once

#include <sys/types.h>

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "engines/bpf/abi.h"
#include "os/io/descriptor.h"

struct bpf_object;
struct ring_buffer;

namespace truestack {

// Our program in the kernel, its maps, and the perf events that run it. All of it goes when
// this does, or when we are killed.
class KernelSampler {
 public:
  // Loads the program, and tries it on ourselves. Throws Error with the cause and the remedy.
  KernelSampler(int64_t period_ns, bool native);

  // Also covers the threads and processes that it starts from now on. Returns an errno, or 0.
  int watch(pid_t tid);

  void start(int64_t start_ns);
  void stop() { events_.clear(); }
  const ts_control& control() const { return control_; }

  // Adds a timer that is fast enough for the short-lived threads that this one starts.
  void hasten(pid_t tid);

  bool add_program(uint64_t identity, const ts_program& program);
  void remove_program(uint64_t identity);
  void forget_code();
  std::optional<ts_thread> thread(pid_t tid) const;

  // Returns early on a signal, or if the kernel has urgent news.
  void wait_until(int64_t deadline_ns) const;

  // Passes on records in their order, until there is none or `handle` returns false.
  void drain(const std::function<bool(std::string_view)>& handle);

 private:
  void load(size_t ring_bytes);
  int map_named(const char* name) const;

  void send_control();
  static int take_record(void* self, void* record, size_t size);

  std::unique_ptr<bpf_object, void (*)(bpf_object*)> object_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
  int program_ = -1;
  int threads_ = -1;
  ts_control control_{};
  std::vector<Descriptor> events_;  // closing one ends its inherited copies too
  const std::function<bool(std::string_view)>* handle_ = nullptr;
  std::exception_ptr failure_;
};

}  // namespace truestack
