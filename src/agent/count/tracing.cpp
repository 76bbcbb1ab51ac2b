// Events before 3.12: a trace function gets each instruction, and a profile function the calls into
// C. A thread has one of each, so the program can displace them; each puts the other back.

#include "agent/count/counter.h"
#include "base/error.h"

namespace truestack::counter {
namespace {

enum class What : int { Call, Exception, Line, Return, CCall, CException, CReturn, Opcode };

using Hook = int (*)(Object*, Object* frame, What what, Object* argument);

int trace_hook(Object* unused, Object* frame, What what, Object* argument);
int profile_hook(Object* unused, Object* frame, What what, Object* argument);

class Tracing final : public EventSource {
 public:
  explicit Tracing(Counter& counter) : counter_(counter), python_(counter.python()) {
    current = this;
  }

  void start() override {
    ThreadState* own = python_.current_thread();
    auto* call = require<Object*(Object*)>("PyObject_CallNoArgs");
    for (const char* getter : {"gettrace", "getprofile"}) {
      Object* function = require<Object*(const char*)>("PySys_GetObject")(getter);
      if (function != nullptr && checked(call(function), getter).get() != none_) {
        throw Error(
            "a coverage tool, debugger or profiler is running, and before Python 3.12 the counter "
            "can't run beside one. Turn it off, or use Python 3.12 or later.");
      }
    }
    if (set_trace_(own, trace_hook, nullptr) != 0 ||
        set_profile_(own, profile_hook, nullptr) != 0) {
      clear_error_();
      throw Error("an audit hook refused sys.settrace, which counting needs before Python 3.12.");
    }
    trace_slot_ = find_slot(own, trace_hook);
    profile_slot_ = find_slot(own, profile_hook);
    newest_thread_ = 0;
    hook_new_threads(own);
  }

  void stop() override {
    for (ThreadState* thread : python_.threads()) {
      if (hook_in(thread, profile_slot_) == profile_hook) set(set_profile_, thread, nullptr);
      if (hook_in(thread, trace_slot_) != trace_hook) continue;
      set(set_trace_, thread, nullptr);
      ask_for_opcodes(thread, false);
    }
  }

  void trace(Object* frame_object, What what) {
    ThreadState* thread = python_.current_thread();
    const RawFrame* frame = python_.current_frame(thread);
    const Object* code = python_.code_of(frame);
    ShadowStack& stack = counter_.stack_of(thread);
    if (what == What::Opcode) {
      Activation* active = stack.find(frame, code);
      const uint32_t unit = python_.unit_of(frame);
      if (active != nullptr && unit < active->flow->size()) stack.step(*active, unit);
      if (hook_in(thread, profile_slot_) != profile_hook) mend_profile(thread);
    } else if (what == What::Call) {
      ask_for_opcodes(frame_object, true);
      stack.enter(frame, code, is_starting(frame, code));
    } else if (what == What::Return) {
      ask_for_opcodes(frame_object, false);
      stack.leave(frame);
    }
  }

  void profile(What what, const Object* callable) {
    ThreadState* thread = python_.current_thread();
    if (what == What::CReturn) hook_new_threads(thread);
    if (hook_in(thread, trace_slot_) != trace_hook) {
      mend_trace(thread);
    } else if (what == What::CCall) {
      const RawFrame* frame = python_.current_frame(thread);
      ShadowStack& stack = counter_.stack_of(thread);
      Activation* active = stack.find(frame, python_.code_of(frame));
      const uint32_t unit = python_.unit_of(frame);
      if (active != nullptr && unit < active->flow->size()) stack.call(*active, unit, callable);
    }
  }

  static inline Tracing* current = nullptr;

 private:
  using Setter = int(ThreadState*, Hook, Object*);

  static Hook hook_in(const ThreadState* thread, int32_t slot) { return field<Hook>(thread, slot); }

  int32_t find_slot(const ThreadState* thread, Hook hook) const {
    for (int32_t slot = 0; slot < python_.layout.thread_pthread; slot += sizeof hook) {
      if (hook_in(thread, slot) == hook) return slot;
    }
    throw Error("this Python's threads have an unknown layout. Use another build.");
  }

  void set(Setter* setter, ThreadState* thread, Hook hook) const {
    if (setter(thread, hook, nullptr) != 0) clear_error_();
  }

  bool is_starting(const RawFrame* frame, const Object* code) const {
    const auto unit = static_cast<int32_t>(python_.unit_of(frame));
    if (python_.layout.heap_frames) return unit < 0;
    return unit == field<int32_t>(code, python_.layout.code_first_traceable);
  }

  void ask_for_opcodes(Object* frame, bool wanted) const {
    if (set_attribute_(frame, opcodes_name_.get(), wanted ? true_ : false_) != 0) clear_error_();
  }

  void ask_for_opcodes(ThreadState* thread, bool wanted) const {
    for (Reference frame(frame_of_(thread)); frame; frame.reset(caller_of_(frame.get())))
      ask_for_opcodes(frame.get(), wanted);
  }

  // A thread's state exists when the call that starts it returns, and it can't have run by then.
  void hook_new_threads(const ThreadState* own) {
    const Layout& layout = python_.layout;
    const auto* interpreter = field<Interpreter*>(own, layout.thread_interpreter);
    const auto* newest = field<ThreadState*>(interpreter, layout.interpreter_threads);
    if (field<uint64_t>(newest, layout.thread_serial) <= newest_thread_) return;
    const uint64_t known = newest_thread_;
    for (ThreadState* thread : python_.threads()) {
      const auto serial = field<uint64_t>(thread, layout.thread_serial);
      if (serial <= known) continue;
      newest_thread_ = std::max(newest_thread_, serial);
      if (known != 0 && python_.current_frame(thread) != nullptr)
        counter_.note(image::kThreadFoundLate);
      if (hook_in(thread, profile_slot_) != profile_hook) mend_profile(thread);
      mend_trace(thread);
    }
  }

  void mend_profile(ThreadState* thread) {
    if (hook_in(thread, profile_slot_) == nullptr)
      set(set_profile_, thread, profile_hook);
    else
      counter_.note(image::kProfilerReplaced);
  }

  void mend_trace(ThreadState* thread) {
    const Hook hook = hook_in(thread, trace_slot_);
    if (hook == nullptr) set(set_trace_, thread, trace_hook);
    if (hook == nullptr || hook == trace_hook) {
      ask_for_opcodes(thread, true);
      displaced_ = nullptr;
    } else if (std::exchange(displaced_, thread) != thread) {
      ask_for_opcodes(thread, false);  // the other tool doesn't expect them
      counter_.note(image::kTracerReplaced);
    }
  }

  Counter& counter_;
  const Python& python_;
  Setter* set_trace_ = require<Setter>("_PyEval_SetTrace");
  Setter* set_profile_ = require<Setter>("_PyEval_SetProfile");
  void (*clear_error_)() = require<void()>("PyErr_Clear");
  int (*set_attribute_)(Object*, Object*,
                        Object*) = require<int(Object*, Object*, Object*)>("PyObject_SetAttr");
  Object* (*frame_of_)(ThreadState*) = require<Object*(ThreadState*)>("PyThreadState_GetFrame");
  Object* (*caller_of_)(Object*) = require<Object*(Object*)>("PyFrame_GetBack");
  Object* none_ = require<Object>("_Py_NoneStruct");
  Object* true_ = require<Object>("_Py_TrueStruct");
  Object* false_ = require<Object>("_Py_FalseStruct");
  Reference opcodes_name_ = checked(
      require<Object*(const char*)>("PyUnicode_InternFromString")("f_trace_opcodes"), "str");
  int32_t trace_slot_ = 0;
  int32_t profile_slot_ = 0;
  uint64_t newest_thread_ = 0;
  const ThreadState* displaced_ = nullptr;
};

int trace_hook(Object* /*unused*/, Object* frame, What what, Object* /*argument*/) {
  try {
    if (what != What::Line) Tracing::current->trace(frame, what);
  } catch (const std::exception&) {
    Counter::existing().note(image::kOutOfSpace);
  }
  return 0;
}

int profile_hook(Object* /*unused*/, Object* /*frame*/, What what, Object* argument) {
  try {
    Tracing::current->profile(what, argument);
  } catch (const std::exception&) {
    Counter::existing().note(image::kOutOfSpace);
  }
  return 0;
}

}  // namespace

std::unique_ptr<EventSource> make_tracing(Counter& counter) {
  return std::make_unique<Tracing>(counter);
}

}  // namespace truestack::counter
