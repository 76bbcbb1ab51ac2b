#pragma once

#include <string>
#include <string_view>

#include "os/descriptor.h"

namespace truestack {

// A buffered output that takes its name only when published, so that a failure leaves an existing
// file as it was. Standard output ("-"), pipes and devices are written directly.
// Every method throws Error, the constructor too if the path cannot be written.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  void flush();

  // Flushes, and puts the file in place. Writing may go on afterwards.
  void publish();

  const std::string& path() const { return path_; }
  bool is_terminal() const { return isatty(fd_.get()) != 0; }
  bool is_published() const { return published_; }

 private:
  void open_unnamed();
  void give_name();
  [[noreturn]] void fail(int code) const;

  std::string path_;
  std::string destination_;  // path_ with links resolved; empty when written directly
  std::string temporary_;    // empty while the file has no name at all
  Descriptor fd_;
  std::string buffer_;
  bool published_ = false;
};

}  // namespace truestack
