#include "analysis/code/plumbing.h"

#include <algorithm>
#include <array>

#include "analysis/code/origin.h"
#include "analysis/code/pattern.h"
#include "base/text_fields.h"
#include "model/native_names.h"

namespace truestack {
namespace {

// Unmistakable, so that they count in any program that has CPython linked in.
constexpr std::array kPublicPlumbing = {
    "_PyEval_*",
    "PyEval_Eval*",
    "_PyEvalFrame*",
    "_TAIL_CALL_*",
    "_PyFrame_*",
    "_PyThreadState_*Frame",
    "PyObject_Call*",
    "_PyObject_*Call*",
    "PyObject_Vectorcall*",
    "_PyObject_Vectorcall*",
    "PyVectorcall_*",
    "_PyVectorcall_*",
    "_PyFunction_Vectorcall",
    "PyCFunction_Call",
    "_Py_Vector*",
    "_Py_*_StackRef*",
    "_PyCall*",
    "PyIter_Send",
    "PyRun_*",
    "_PyRun_*",
    "Py_RunMain",
    "Py_BytesMain",
    "Py_Main",
    "_PyJIT_*",
    "__Pyx_CyFunction_*all*",  // Cython's ways to call
    "__Pyx_PyObject_*Call*",
};

constexpr std::array kPrivatePlumbing = {
    "0x*",           "*@plt",           "*vectorcall*",
    "*_trampoline*", "cfunction_call*", "function_code_fastcall",
    "call_function", "do_call_core",    "call_method",
    "call_unbound*", "call_attribute",  "callmethod",
    "object_vacall", "type_call",       "slot_*",
    "wrap_*",        "wrapper_call",    "wrapperdescr_*call",
    "partial_call",  "context_run",     "gen_send*",
    "gen_iternext",  "_PyGen_Send",     "builtin_exec*",
    "builtin_next",  "run_mod",         "run_eval_code_obj",
    "pyrun_*",       "pymain_*",        "main",
    "t_bootstrap",   "thread_run",      "pythread_wrapper",
    "_start",
};

// The C library's way to `main` or to a thread's function.
constexpr std::array kStarts = {"_start",       "__libc_start_*", "libc_start_main_stage2",
                                "*clone",       "*clone3",        "start_thread",
                                "thread_start", "start",          "0x*"};

template <typename Patterns>
bool is_any(const Patterns& patterns, std::string_view name) {
  return std::ranges::any_of(patterns, [&](const char* pattern) { return matches(pattern, name); });
}

}  // namespace

bool is_c_library(std::string_view library) {
  return is_any(std::array{"libc.so*", "libc-*", "libpthread*", "ld-musl*"}, library);
}

bool has_plumbing(const Profile& profile) {
  if (profile.info.engine.empty() && !profile.info.quality.stops) return false;
  for (uint32_t i = 1; i < profile.stacks.function_count(); ++i) {
    if (profile.stacks[FunctionId{i}].kind == FrameKind::Native) return true;
  }
  return false;
}

PlumbingFolder::Role PlumbingFolder::role_of(FrameId id) {
  roles_.resize(stacks_.frame_count());
  Role& role = roles_[index_of(id)];
  if (role != Role::Unknown) return role;
  const Frame& frame = stacks_[id];
  const Function& function = stacks_[frame.function];
  const std::string& name = stacks_[function.name];
  const std::string_view library = base_name(stacks_[function.file]);
  role = function.kind == FrameKind::Python ? Role::Python : Role::Work;
  if (function.kind == FrameKind::Jit && name == kUnnamedJitCode) role = Role::UnnamedJit;
  if (function.kind == FrameKind::Jit && name.starts_with("py::")) role = Role::Plumbing;
  if (function.kind != FrameKind::Native) return role;

  const bool is_inlined = frame.address == 0;
  if (name == "_PyEval_EvalFrameDefault") {
    role = Role::Evaluator;
  } else if (is_any(kPublicPlumbing, name) ||
             (is_interpreter(library) && (is_inlined || is_any(kPrivatePlumbing, name)))) {
    role = Role::Plumbing;
  } else if (is_c_library(library) && is_any(kStarts, name)) {
    role = Role::Start;
  }
  return role;
}

StackId PlumbingFolder::push(StackId caller, FrameId frame) {
  const Role role = role_of(frame);
  // That is a trampoline whose name CPython has not written out yet.
  const bool is_evaluation = role == Role::Python || role == Role::Evaluator;
  if (is_evaluation && role_of(stacks_[caller].frame) == Role::UnnamedJit)
    caller = stacks_[caller].caller;
  if (role == Role::Plumbing || role == Role::Evaluator) return caller;
  if (role == Role::Python) {
    StackId outer = caller;
    while (outer != StackId::None && role_of(stacks_[outer].frame) == Role::Start)
      outer = stacks_[outer].caller;
    if (outer == StackId::None) caller = outer;
  }
  return stacks_.push(caller, frame);
}

StackId PlumbingFolder::fold(StackId stack) {
  // A caller's id is the smaller. What this adds is folded already, and so adds no more.
  for (auto next = static_cast<uint32_t>(folded_.size()); next <= index_of(stack); ++next) {
    const auto [caller, frame] = stacks_[StackId{next}];
    folded_.push_back(next == 0 ? StackId::None : push(folded_[index_of(caller)], frame));
  }
  const StackId folded = folded_[index_of(stack)];
  return folded == StackId::None ? stack : folded;
}

}  // namespace truestack
