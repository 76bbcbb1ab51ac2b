#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "base/error.h"
#include "os/io/staged_file.h"

namespace truestack {

// STEM.EXTENSION, or STEM-2.EXTENSION and so on: the first that is free when the file gets its
// name.
struct NewName {
  std::string stem;
  std::string extension;  // with its dot
};

// The path that the user gave, or a name of our choosing.
using Destination = std::variant<std::string, NewName>;

// A buffered output that takes its name late, so that a failure leaves an existing file as it was.
// It replaces only the file that was there at the start: if another has come since, or that one has
// changed, both are kept. Standard output ("-"), our other descriptors, pipes and devices are
// written directly. Every method throws Error, the constructor too if the path cannot be written.
class OutputFile {
 public:
  explicit OutputFile(const Destination& destination);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() = default;

  void write(std::string_view bytes);
  void flush();

  // Flushes, and puts the file in place while writing goes on.
  void show();

  // Flushes, and makes sure that the whole file is at path(), whatever became of what was shown.
  // Returns a warning if that is not the path that was asked for.
  std::optional<std::string> publish();

  // Gives it the owner and mode of the file that `other` will replace, if there is one.
  void take_rights_from(const OutputFile& other);

  // Deletes what was shown.
  void withdraw();

  const std::string& path() const { return path_; }
  bool is_stream() const { return folder_.empty(); }
  bool is_terminal() const { return isatty(file_.fd()) != 0; }
  bool has_name() const { return state_ != State::Staged; }

 private:
  enum class State : uint8_t { Staged, Named, Spoiled };

  void open_at(const std::string& path);
  void open_at(const NewName& name);
  bool open_stream(const std::string& real_path);
  void stage(const std::string& path);
  void check_for_spoiling();
  bool is_in_place() const;
  bool restage(const std::string& folder);
  bool take_name();
  bool replace_old(const Descriptor& folder);
  [[noreturn]] void rescue(int code);
  Notice failure(int code) const;

  std::string asked_path_;  // empty for a NewName
  std::string path_;
  std::string folder_;  // without links; empty for a stream
  std::string name_;    // in that folder
  NewName numbered_;
  std::optional<struct stat> old_;  // the file that may be replaced
  StagedFile file_;
  StagedFile spare_;  // a private copy of what is shown, which anyone might write over
  State state_ = State::Staged;
  off_t written_ = 0;
  std::string buffer_;
};

}  // namespace truestack
