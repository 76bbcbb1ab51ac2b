#pragma once

#include <string>
#include <vector>

#include "os/io/descriptor.h"
#include "present/text/terminal.h"
#include "present/top/keys.h"

namespace truestack {

// The whole terminal, while this process is in its foreground. It is given back when the object
// ends, before job control stops the process, and when a signal kills it. There is one at most.
//
// It uses a few sequences that all of today's terminals have, and not curses, whose terminfo files
// containers often lack.
class Screen {
 public:
  // Changes nothing yet. Throws Error if there is no terminal.
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  // Takes the terminal if it can, and measures it. True if all must be drawn again.
  bool update();

  const Terminal& terminal() const { return terminal_; }
  size_t height() const { return height_; }

  // None of these waits. `draw` gives false if the terminal is still busy with earlier output.
  std::vector<Key> read_keys();
  bool draw(const std::vector<std::string>& lines);

  // After something else may have written to the terminal.
  void forget() { drawn_.clear(); }

  bool has_hung_up() const { return has_hung_up_; }

 private:
  bool take();

  Descriptor input_;
  Descriptor output_;
  Terminal terminal_;
  size_t height_ = 0;
  std::string typed_;
  std::vector<std::string> drawn_;
  bool has_hung_up_ = false;
};

}  // namespace truestack
