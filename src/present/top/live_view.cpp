#include "present/top/live_view.h"

#include "os/self/clock.h"
#include "present/top/dashboard_text.h"

namespace truestack {
namespace {

constexpr int64_t kStepEveryNs = 25 * kMillisecond;

// Ticks are missed while the figures are worked out, so large profiles get that done less often.
constexpr int64_t kRestPerRefresh = 50;

}  // namespace

void LiveView::press(Key key) {
  constexpr Key kControlL = 0x0C;
  needs_drawing_ = true;
  const Request request = dashboard_.press(key, std::max<size_t>(screen_.height() / 2, 1));
  if (request == Request::Save) dashboard_.message = save_();
  if (request == Request::Save || key == kControlL) screen_.forget();
  if (request == Request::Quit || request == Request::Detach) farewell_ = request;
}

bool LiveView::step() {
  const int64_t now = now_ns();
  if (now < next_step_ns_) return farewell_ == Request::None;
  next_step_ns_ = now + kStepEveryNs;

  if (screen_.update()) needs_drawing_ = true;
  if (history_.flushes() != flushes_ && now >= next_refresh_ns_) {
    flushes_ = history_.flushes();
    const int64_t cpu_before = own_cpu_ns();
    dashboard_.refresh();
    next_refresh_ns_ = now + kRestPerRefresh * (own_cpu_ns() - cpu_before);
    needs_drawing_ = true;
  }
  for (const Key key : screen_.read_keys()) press(key);
  if (screen_.has_hung_up()) farewell_ = Request::Detach;
  if (needs_drawing_)
    needs_drawing_ =
        !screen_.draw(render_dashboard(dashboard_, screen_.terminal(), screen_.height()));
  return farewell_ == Request::None;
}

}  // namespace truestack
