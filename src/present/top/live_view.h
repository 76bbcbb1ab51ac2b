#pragma once

#include <functional>
#include <string>

#include "present/top/dashboard.h"
#include "present/top/screen.h"

namespace truestack {

// Joins a dashboard to the screen and the keyboard.
class LiveView {
 public:
  // `save` returns what to tell the user.
  LiveView(Screen& screen, Dashboard& dashboard, const History& history,
           std::function<std::string()> save)
      : screen_(screen), dashboard_(dashboard), history_(history), save_(std::move(save)) {}

  // Acts on keys and draws what has changed, without ever waiting. It may be called at any rate.
  // False once the user has left.
  bool step();

  // None until the user has left.
  Request farewell() const { return farewell_; }

  void redraw() { needs_drawing_ = true; }

 private:
  void press(Key key);

  Screen& screen_;
  Dashboard& dashboard_;
  const History& history_;
  std::function<std::string()> save_;
  int64_t next_step_ns_ = 0;
  int64_t next_refresh_ns_ = 0;
  uint64_t flushes_ = 0;
  bool needs_drawing_ = true;
  Request farewell_ = Request::None;
};

}  // namespace truestack
