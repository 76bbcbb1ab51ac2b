#pragma once

// Which code a process has where.
//
// The kernel doesn't tell us when that changes. The list of mappings is read again when an address
// is not in it, or when the first page of a file that a stack used is no longer what it was.
// What has been unmapped stays known until something takes its place, for captures that come late.

#include <memory>
#include <vector>

#include "native/code/jit_objects.h"
#include "native/code/mapped_file.h"

namespace truestack {

class AddressSpace {
 public:
  // The code at an address.
  struct Code {
    CodeSource* source = nullptr;  // null if none is known there
    Binary* binary = nullptr;      // the same, if it is a binary
    uint64_t address = 0;          // in the source
  };

  // Of a live process. What is known of the `parent` that forked it serves even if it has exited.
  AddressSpace(CodeLibrary& library, Memory& memory, pid_t pid,
               const AddressSpace* parent = nullptr);

  // Of a core. Each mapping's path is where its file is to be found; the vDSO's is `[vdso]`.
  // Debug files are also looked for below `root`.
  AddressSpace(CodeLibrary& library, Memory& memory, const std::vector<Mapping>& mappings,
               const std::string& root = "");

  // Any live thread serves. The main thread doesn't, once it has exited before the others.
  void read_through(pid_t tid) { tid_ = tid; }

  Memory& memory() { return memory_; }

  // Starts the lookups for a capture. See Capture::time_ns.
  void begin_capture(int64_t time_ns);

  // A guess may be no address at all, and is less often worth a look at the mappings.
  Code find(Address address, bool is_guess = false);

  // False if a file that was found since begin_capture has been replaced. Start again then.
  bool confirm();

  // As find, for code that has no file. This looks among the objects that JITs keep for debuggers.
  Code find_in_jit_objects(Address address);

  // Where a symbol is that is defined by the file that has `neighbour` or else by one whose name
  // starts with `library`. Null if it isn't.
  Address find_symbol(Address neighbour, std::string_view library, std::string_view name);

  // Of the stack that has `sp`, as far as is known. Null for one that is new.
  Address end_of_stack(Address sp) const;
  void look_for_stack(Address sp);

 private:
  struct Region {
    std::shared_ptr<MappedFile> file;  // null for generated code
    uint64_t to_file_offset = 0;
  };

  void inherit(const AddressSpace& parent);
  const Region* region_at(Address address) const;
  bool refresh();
  void refresh_if_due(int64_t& due_ns);
  void add(const std::vector<Mapping>& mappings);
  void add_file(std::vector<Mapping> parts);
  MappedFile& opened(MappedFile& file);
  GeneratedCode& generated_code();

  CodeLibrary& library_;
  Memory& memory_;
  pid_t pid_ = 0;
  pid_t tid_ = 0;
  pid_t namespace_pid_ = 0;
  std::shared_ptr<const TargetRoot> root_;

  RangeMap<Region> code_;
  std::map<Address, std::shared_ptr<MappedFile>> files_;  // by their start
  std::map<Address, Address> stack_starts_;               // of writable memory, by its end
  int64_t refreshed_ns_ = 0;
  int64_t rest_ns_ = 0;  // that keeps needless refreshing to a small share of the time
  int64_t next_for_miss_ns_ = 0;
  int64_t next_for_guess_ns_ = 0;

  GeneratedCode* generated_ = nullptr;
  GeneratedCode* inherited_ = nullptr;
  std::string dump_path_;
  JitObjects jit_objects_;
  bool has_new_files_ = false;

  int64_t capture_ns_ = 0;
  bool has_checked_jit_objects_ = false;
  std::vector<std::shared_ptr<MappedFile>> used_;
  std::vector<Transfer> transfers_;
  std::vector<char> pages_;
};

}  // namespace truestack
