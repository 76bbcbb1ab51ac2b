#pragma once

#include "present/dump/thread_words.h"

namespace truestack {

// The sentences of a verdict, for text and JSON alike. All are safe to print.
class VerdictWords {
 public:
  VerdictWords(const Dump& dump, const ThreadWords& threads, const DumpVerdict& verdict)
      : dump_(dump), threads_(threads), index_(threads.index()), verdict_(verdict) {}

  // "Deadlock: 2 threads wait for each other"
  std::string summary() const;

  // "reader (4121) waits for Lock table_lock"
  std::string sentence(const VerdictStep& step) const;

  // Of a crash: "strlen (libc.so.6), called from string_at (_ctypes.so)". Empty if not known.
  std::string native_place() const;

 private:
  std::string signal_summary() const;
  std::string pool_summary() const;
  std::string waiting_summary() const;
  std::string subject(const VerdictStep& step) const;
  std::string doing(int64_t tid) const;

  const Dump& dump_;
  const ThreadWords& threads_;
  const DumpIndex& index_;
  const DumpVerdict& verdict_;
};

}  // namespace truestack
