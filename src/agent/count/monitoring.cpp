// Events from sys.monitoring. Calls, returns and exceptions always come. A branch or jump comes
// until it is hot, and is then disabled if the other events still tell the path.

#include <algorithm>

#include "agent/count/counter.h"
#include "base/error.h"

namespace truestack::counter {
namespace {

// Not the ids that are set aside for debuggers and coverage, and cProfile's last.
constexpr std::array kToolIds{4, 3, 5, 2};

// The hottest ways get there first, and so are silenced in preference.
constexpr int16_t kHot = 32;
constexpr int16_t kNeeded = -1;

// Both are immortal, so they are returned without a reference.
Object* none;
Object* disable;

int32_t digit_offset;
const Object* generator_exit;

uint32_t unit_in(const Object* byte_offset) {
  return field<uint32_t>(byte_offset, digit_offset) / 2;
}

struct Event {
  const Python& python;
  ShadowStack& stack;
  const RawFrame* frame;
  Object* const* arguments;  // the code, an offset in it, and more

  // Cython and others raise events for code that has no frame and no bytecode.
  bool has_frame() const { return frame != nullptr && python.code_of(frame) == arguments[0]; }
  Activation* activation() const { return stack.find(frame, arguments[0]); }
  // For the offset of the instruction that raised the event, which is always in the code.
  uint32_t own_instruction(const Activation& active) const {
    return active.instruction_of_unit[unit_in(arguments[1])];
  }
  uint32_t instruction(const Activation& active, size_t argument = 1) const {
    return active.flow->at_unit(unit_in(arguments[argument]));
  }
};

[[gnu::noinline]] void ask_for_instruction_events(Object* code);

template <bool IsCall>
Object* on_start(const Event& event) {
  if (!event.has_frame()) return none;
  Activation* active = event.stack.enter(event.frame, event.arguments[0], IsCall);
  if (active == nullptr) return none;
  active->position = within(event.own_instruction(*active));
  if (active->flow->needs_instruction_events()) [[unlikely]]
    ask_for_instruction_events(event.arguments[0]);
  return none;
}

// close() ends a generator that has no handler of its own without running it, unless a tool
// listens for PY_UNWIND. What runs only because we listen doesn't count.
bool is_needless_close(const Event& event, const Activation& active, const Instruction& at) {
  constexpr uint8_t kAfterYield = 1;
  constexpr uint8_t kPlaceMask = 3;
  const bool has_no_handler =
      at.role == Role::Resume && (at.argument & kPlaceMask) == kAfterYield && at.argument != 1;
  if (!has_no_handler || event.python.type_of(event.arguments[2]) != generator_exit) return false;

  // throw() and aclose() do run it.
  const auto* generator = reinterpret_cast<const Object*>(
      reinterpret_cast<const char*>(event.frame) - event.python.layout.generator_frame);
  if (event.python.has_flags(event.frame, kAsyncGeneratorFlag))
    return integer_attribute(generator, "ag_running") == 0;
  const Activation& caller = (&active)[-1];
  return active.through == nullptr || caller.receiver != generator ||
         !active.through->callee->function->first.name.ends_with(".throw");
}

Object* on_throw(const Event& event) {
  if (!event.has_frame()) return none;
  Activation* active = event.stack.enter(event.frame, event.arguments[0], false);
  if (active == nullptr) return none;
  const uint32_t instruction = active->flow->at_unit(event.python.unit_of(event.frame));
  if (instruction == kNoInstruction) return none;
  active->position = within(instruction);
  active->is_closing = is_needless_close(event, *active, (*active->flow)[instruction]);
  if (active->flow->needs_instruction_events()) ask_for_instruction_events(event.arguments[0]);
  return none;
}

Object* on_unwind(const Event& event) {
  if (event.has_frame()) event.stack.leave(event.frame);
  return none;
}

Object* on_return(const Event& event) {
  Activation* active = event.activation();
  if (active == nullptr) return on_unwind(event);
  event.stack.reach(*active, event.own_instruction(*active));
  event.stack.leave(event.frame);
  return none;
}

Object* on_call(const Event& event) {
  Activation* active = event.activation();
  if (active == nullptr) return none;
  const uint32_t instruction = event.own_instruction(*active);
  const Role role = active->sites[instruction].role;
  if (role == Role::Call) [[likely]]
    event.stack.advance(*active, instruction);
  else if (role == Role::UnpackedCall)
    event.stack.reach(*active, instruction);
  else
    return disable;  // LOAD_SUPER_ATTR
  event.stack.call(*active, instruction, event.arguments[2], event.arguments[3]);
  return none;
}

Object* take(const Event& event, Activation& active, uint32_t instruction, size_t way) {
  event.stack.reach(active, instruction);
  active.position = before((*active.flow)[instruction].next[way]);
  int16_t& heat = active.sites[instruction].heat[way];
  if (heat == kNeeded) [[likely]]
    return none;
  if (++heat < kHot) return none;
  const bool is_quiet = event.stack.ledger()->silence(*active.edge->callee, instruction, way);
  heat = is_quiet ? kHot : kNeeded;
  return is_quiet ? disable : none;
}

Object* on_jump(const Event& event) {
  Activation* active = event.activation();
  return active == nullptr ? none : take(event, *active, event.instruction(*active), 0);
}

Object* on_branch(const Event& event) {
  Activation* active = event.activation();
  if (active == nullptr) return none;
  const uint32_t instruction = event.instruction(*active);
  return take(event, *active, instruction,
              event.instruction(*active, 2) == instruction + 1 ? 0 : 1);
}

template <size_t Way>
Object* on_branch_way(const Event& event) {
  Activation* active = event.activation();
  if (active == nullptr) return none;
  const uint32_t instruction = event.instruction(*active);
  // `async for` reports its two ways too, which SEND and an exception have told already.
  if (instruction == kNoInstruction) return none;
  const Instruction& source = (*active->flow)[instruction];
  if (source.role != Role::Branch && source.role != Role::ForIter) return none;
  // A POP_ITER that leaves a loop early reports whatever came before it as a branch.
  if (Way == 1 && source.role == Role::Branch && event.instruction(*active, 2) != source.next[1])
    return none;
  return take(event, *active, instruction, Way);
}

// The offset of a RAISE can be one too early, and RERAISE has already moved the frame back.
template <bool IsFirst>
Object* on_raise(const Event& event) {
  Activation* active = event.activation();
  if (active == nullptr) return none;
  const uint32_t instruction = IsFirst ? active->flow->at_unit(event.python.unit_of(event.frame))
                                       : event.instruction(*active);
  if (instruction != kNoInstruction) event.stack.reach(*active, instruction);
  active->builtin = nullptr;
  return none;
}

Object* on_handled(const Event& event) {
  if (Activation* active = event.activation())
    active->position = active->is_closing ? Position::Lost : before(event.instruction(*active));
  return none;
}

Object* on_instruction(const Event& event) {
  Activation* active = event.activation();
  if (active != nullptr && !active->is_closing)
    event.stack.step(*active, event.instruction(*active));
  return none;
}

using Vectorcall = Object* (*)(Object*, Object* const*, size_t, Object*);

template <Object* (*Handle)(const Event&)>
[[gnu::flatten]] Object* callback(Object* /*self*/, Object* const* arguments, size_t /*count*/,
                                  Object* /*names*/) {
  Counter& counter = Counter::existing();
  const Python& python = counter.python();
  const ThreadState* state = python.current_thread();

  try {
    return Handle({python, counter.stack_of(state), python.current_frame(state), arguments});
  } catch (const std::exception&) {
    counter.note(image::kOutOfSpace);
    return none;
  }
}

struct Subscription {
  const char* event;
  Vectorcall callback;
};

class Monitoring final : public EventSource {
 public:
  explicit Monitoring(const Python& python)
      : python_(python), module_(require<Object*(const char*)>("PySys_GetObject")("monitoring")) {
    if (module_ == nullptr) throw Error("sys.monitoring is missing.");
    none = require<Object>("_Py_NoneStruct");
    disable = attribute(module_, "DISABLE").release();
    generator_exit = *require<Object*>("PyExc_GeneratorExit");
    digit_offset = python.layout.int_digits;
    const Reference probe = checked(require<Object*(long)>("PyLong_FromLong")(1L << 20U), "int");
    if (unit_in(probe.get()) != 1U << 19U)
      throw Error("a Python built with 15-bit digits can't be counted. Use another build.");
    current = this;
  }

  void start() override {
    claim_tool();
    try {
      long mask = 0;
      for (const Subscription& subscription : subscriptions()) mask |= subscribe(subscription);
      instruction_event_ = subscribe({"INSTRUCTION", callback<on_instruction>});
      // What the last holder of this id disabled stays so in code that has not run since.
      call("restart_events", "");
      call("set_events", "il", tool_, mask);
    } catch (const Error&) {
      call("free_tool_id", "i", tool_);
      throw;
    }
  }

  void stop() override {
    call("set_events", "ii", tool_, 0);
    for (const Reference& code : std::exchange(stepped_, {}))
      call("set_local_events", "iOi", tool_, code.get(), 0);
    for (const long event : std::exchange(events_, {}))
      call("register_callback", "ilO", tool_, event, none);
    call("free_tool_id", "i", tool_);
  }

  void step_through(Object* code) {
    {
      const std::scoped_lock guard(lock_);
      if (std::ranges::count(stepped_, code, &Reference::get) != 0) return;
      require<void(Object*)>("Py_IncRef")(code);
      stepped_.emplace_back(code);
    }
    call("set_local_events", "iOl", tool_, code, instruction_event_);
  }

  static inline Monitoring* current = nullptr;

 private:
  template <typename... Arguments>
  Reference call(const char* name, const char* format, Arguments... arguments) {
    return checked(call_method_(module_, name, format, arguments...),
                   std::string("sys.monitoring.") + name);
  }

  void claim_tool() {
    for (const int id : kToolIds) {
      if (call("get_tool", "i", id).get() != none) continue;
      call("use_tool_id", "is", id, "truestack");
      tool_ = id;
      return;
    }
    throw Error("other tools have taken the ids of sys.monitoring. Stop one of them.");
  }

  std::vector<Subscription> subscriptions() const {
    std::vector<Subscription> all{{"PY_START", callback<on_start<true>>},
                                  {"PY_RESUME", callback<on_start<false>>},
                                  {"PY_THROW", callback<on_throw>},
                                  {"PY_RETURN", callback<on_return>},
                                  {"PY_YIELD", callback<on_return>},
                                  {"PY_UNWIND", callback<on_unwind>},
                                  {"CALL", callback<on_call>},
                                  {"JUMP", callback<on_jump>},
                                  {"RAISE", callback<on_raise<true>>},
                                  {"RERAISE", callback<on_raise<false>>},
                                  {"EXCEPTION_HANDLED", callback<on_handled>}};
    if (Dialect(python_.version, python_.layout).splits_branches) {
      all.push_back({"BRANCH_LEFT", callback<on_branch_way<0>>});
      all.push_back({"BRANCH_RIGHT", callback<on_branch_way<1>>});
    } else {
      all.push_back({"BRANCH", callback<on_branch>});
    }
    return all;
  }

  long subscribe(const Subscription& subscription) {
    const long event = integer_attribute(attribute(module_, "events").get(), subscription.event);
    call("register_callback", "ilO", tool_, event, make_callable(subscription.callback).get());
    events_.push_back(event);
    return event;
  }

  // A built-in function that is called directly: the usual way checks the recursion limit, which
  // takes time and could raise an error that the program wouldn't have had.
  Reference make_callable(Vectorcall function) const {
    constexpr int kNoArguments = 4;
    static MethodDefinition definition{"truestack", [](Object*, Object*) { return none; },
                                       kNoArguments, nullptr};
    Reference callable = checked(require<Object*(MethodDefinition*, Object*, Object*, Object*)>(
                                     "PyCMethod_New")(&definition, nullptr, nullptr, nullptr),
                                 "a built-in function");
    // After m_self come m_module, m_weakreflist and vectorcall.
    auto* slot = reinterpret_cast<Vectorcall*>(reinterpret_cast<char*>(callable.get()) +
                                               python_.layout.builtin_self) +
                 3;
    if (*slot != require<Vectorcall(Object*)>("PyVectorcall_Function")(callable.get()))
      throw Error("this Python's built-in functions have an unknown layout. Upgrade truestack.");
    *slot = function;
    return callable;
  }

  const Python& python_;
  Object* module_;
  Object* (*call_method_)(Object*, const char*, const char*, ...) =
      require<Object*(Object*, const char*, const char*, ...)>("PyObject_CallMethod");
  int tool_ = 0;
  long instruction_event_ = 0;
  std::vector<long> events_;
  std::mutex lock_;
  std::vector<Reference> stepped_;
};

void ask_for_instruction_events(Object* code) { Monitoring::current->step_through(code); }

}  // namespace

std::unique_ptr<EventSource> make_monitoring(Counter& counter) {
  return std::make_unique<Monitoring>(counter.python());
}

}  // namespace truestack::counter
