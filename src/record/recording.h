#pragma once

#include <algorithm>
#include <set>

#include "record/books/books.h"
#include "record/death_watch.h"
#include "record/heap/ledger.h"
#include "record/heap/program_notes.h"
#include "record/ids/interner.h"

namespace truestack {

// What all processes and threads of one recording share. The profile's tables are not among it.
struct Recording {
  Recording(RecordOptions chosen, Profile& profile, Sink& sink)
      : options(std::move(chosen)),
        quality(profile.info.quality),
        warnings(profile.warnings),
        interner(profile, sink, options),
        books(options, interner, quality),
        deaths(options.period_ns) {}

  // Empties `new_code`.
  void ask_for_source(pid_t pid, std::vector<Sighting>& new_code) const;

  void warn_once(const Notice& warning) {
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
  }

  RecordOptions options;
  Quality& quality;
  std::vector<Notice>& warnings;
  std::set<std::string> task_omissions;
  Interner interner;
  Books books;
  DeathWatch deaths;
  NoteBoard notes{interner};  // empty unless memory is recorded
  HeapLedger heap{[this](const HeapChange& change, const HeapOrigin& origin) {
    interner.write_heap(change, origin.thread, origin.stack);
  }};
  int64_t start_ns = 0;
  bool has_read_python = false;
  int64_t naming_cost_ns = 0;  // of looking once for the name of each live thread
  int python_processes = 0;    // which share the time for reading their memory use
  int task_readers = 0;        // processes with tasks, which share the time for reading them
};

}  // namespace truestack
