#pragma once

#include <sys/procfs.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "os/process/proc.h"

namespace truestack {

// What an ELF core file, written by the kernel or by gdb, says about its process.
class CoreFile {
 public:
  struct Segment {
    Range range;
    uint64_t file_offset = 0;
    uint64_t saved_bytes = 0;  // from its start; the rest was left out on purpose
    bool writable = false;
    bool executable = false;
  };

  struct Thread {
    elf_prstatus status{};
    std::optional<siginfo_t> signal;
    Address thread_pointer{};
  };

  // Throws Error unless it is a core of this kind of machine whose notes can be read.
  explicit CoreFile(const std::string& path);

  const std::string& path() const { return path_; }
  int64_t modified_unix_ns() const { return modified_unix_ns_; }
  bool read(uint64_t offset, void* to, size_t size) const;

  // Says how much is missing and what to do, if the file is shorter than its headers say.
  std::optional<std::string> why_incomplete() const;

  const std::vector<Segment>& segments() const { return segments_; }   // ascending
  const std::vector<Mapping>& mapped_files() const { return files_; }  // without permissions
  const std::vector<Thread>& threads() const { return threads_; }  // the one with the signal first
  const elf_prpsinfo& process() const { return process_; }
  Address auxiliary_value(uint64_t type) const;

 private:
  void read_segments();
  void read_notes(std::string_view notes);
  void read_note(uint32_t type, std::string_view content);
  void read_file_note(std::string_view content);

  std::string path_;
  Descriptor file_;
  uint64_t size_ = 0;
  uint64_t stated_size_ = 0;
  int64_t modified_unix_ns_ = 0;
  std::vector<Segment> segments_;
  std::vector<Mapping> files_;
  std::vector<Thread> threads_;
  elf_prpsinfo process_{};
  std::string auxiliary_;
};

}  // namespace truestack
