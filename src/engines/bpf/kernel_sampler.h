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

// Our programs in the kernel, their maps, and the timers and tracepoints that run them. All of it
// goes when this does, or when we are killed.
class KernelSampler {
 public:
  // Throws Error with the cause and the remedy.
  KernelSampler(int64_t period_ns, bool native, bool may_watch_growth = false);

  // Also reports who touches new pages. False if the kernel refuses.
  bool watch_growth();

  // Also covers the threads and processes that it starts from now on. False if there is no room.
  bool adopt(pid_t pid, uint64_t identity);
  void end_adoption(pid_t pid);

  // Returns the moment from which it samples.
  int64_t start();
  void stop();
  const ts_control& control() const { return control_; }

  // A CPU that goes offline loses its timer for good. This gives one to each that is back, or new.
  void mend_timers(int64_t now);

  // An interrupt ends short sleeps early, so a loop of them falls into step with any steady timer.
  void retune_timers(int64_t now);

  // For want of room.
  uint64_t unfollowed_threads() const;

  bool add_program(uint64_t identity, const ts_program& program);
  void remove_program(uint64_t identity);
  void forget_code();
  std::optional<ts_thread> thread(pid_t tid) const;

  // Returns early on a signal, or if the kernel has urgent news.
  void wait_until(int64_t deadline_ns) const;

  // Passes on records in their order, until there is none or `handle` returns false.
  void drain(const std::function<bool(std::string_view)>& handle);

 private:
  struct Timer {
    Descriptor event;
    int64_t opened_ns = 0;
  };

  void load(size_t ring_bytes, bool may_watch_growth);
  void find_viewpoint();
  void make_wake_timers();
  void attach_hooks();
  int map_named(const char* name) const;
  int program_named(const char* name) const;
  std::vector<ts_cpu> cpus() const;
  Descriptor open_timer(size_t cpu) const;

  void send_control();
  static int take_record(void* self, void* record, size_t size);

  std::unique_ptr<bpf_object, void (*)(bpf_object*)> object_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
  int threads_ = -1;
  int tasks_ = -1;
  ts_control control_{};
  std::vector<Descriptor> hooks_;
  std::vector<Timer> timers_;  // for each CPU that the machine may have
  int64_t tuned_ns_ = 0;
  const std::function<bool(std::string_view)>* handle_ = nullptr;
  std::exception_ptr failure_;
};

}  // namespace truestack
