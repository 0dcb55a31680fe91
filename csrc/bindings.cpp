// The module pytpp._C. Each function takes an operation's arguments and the tensors for their
// gradients as two tuples, in the order of the operation's schema in pytpp/functional.
#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "kernels.h"
#include "tensors.h"

namespace pytpp {
namespace {

// Those that this processor can run, best first.
std::vector<const InstructionSet*> usable_sets() {
  std::vector<const InstructionSet*> sets;
#if defined(PYTPP_HAS_AVX)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
      sets.push_back(&avx512::kInstructionSet);
    }
    sets.push_back(&avx2::kInstructionSet);
  }
#endif
  sets.push_back(&baseline::kInstructionSet);
  return sets;
}

const InstructionSet* current = nullptr;

const Kernels<float>& kernels(float) { return current->float32; }
const Kernels<double>& kernels(double) { return current->float64; }

// The enumerator at the position of `name` in `names`.
template <class Enum>
Enum parse(py::handle name, std::initializer_list<std::string_view> names) {
  const auto text = name.cast<std::string_view>();
  for (const auto& candidate : names) {
    if (candidate == text) return Enum(&candidate - names.begin());
  }
  throw py::value_error("unknown name " + std::string(text));
}

Family parse_family(py::handle name) {
  return parse<Family>(name,
                       {"lognormal", "gompertz", "expdecay", "weibull", "logcauchy", "gaussian"});
}

Index last_size(py::handle tensor, int from_end = 1) {
  return product(tensor.attr("size")(-from_end).cast<Index>());
}

// Returns the sum of the rows' values, or None if the kernel met an invalid input value.
template <class Args>
py::object launch(Outcome (*kernel)(const Args&), const Args& args) {
  Outcome outcome;
  {
    const py::gil_scoped_release unlocked;
    outcome = kernel(args);
  }
  if (outcome.status == Status::out_of_memory) throw std::bad_alloc();
  if (outcome.status == Status::invalid_value) return py::none();
  return py::float_(outcome.sum);
}

int sane_threads(int threads) { return std::max(1, std::min(threads, 1024)); }

// The arguments of an operation with one value a row.
template <class T>
struct RowCall : Operands<T> {
  py::handle out, upstream;
  double scale;
  int threads;
  Index count = numel(this->values[0]);

  Rows<T> rows(const Flag* mask) const {
    return {count,
            mask,
            optional<T>(upstream, count, "upstream"),
            scale,
            output<T>(out, count, "out"),
            sane_threads(threads)};
  }

  // From the operands source, weight and bias, which start at `first`.
  Params<T> params(int first, Index columns) const {
    require(columns > 0, "there must be at least one parameter a row");
    if (!this->has(first + 1)) {
      return {columns, false, 0, this->input(first, product(count, columns), "params"), {}, {}};
    }
    const Index features = last_size(this->values[first + 1]);
    return {columns,
            true,
            features,
            this->input(first, product(count, features), "hidden"),
            this->input(first + 1, product(columns, features), "weight"),
            this->optional_input(first + 2, columns, "bias")};
  }

  // From t, which comes first, `observed`, and the options family, components and resolution.
  Gaps<T> gaps(int observed, int options) const {
    const auto components = this->values[options + 1].template cast<Index>();
    require(components > 0, "there must be at least one component");
    return {parse_family(this->values[options]), components, this->input(0, count, "t"),
            this->flags(observed, count, "observed"),
            this->values[options + 2].template cast<double>()};
  }
};

// Types are compared in floating-point lanes.
constexpr Index kMostTypes = 1 << 24;

template <class T>
py::object mixture(const RowCall<T>& call) {
  enum { kWidth = 1, kParams, kObserved = 5, kMask, kGaps, kQuantity = 10, kMayEnd };
  const Gaps<T> gaps = call.gaps(kObserved, kGaps);
  const auto quantity = parse<Quantity>(
      call.values[kQuantity], {"log_prob", "log_survival", "log_hazard", "log_mass", "nll"});
  const bool may_end = call.values[kMayEnd].template cast<bool>();
  require(!may_end || quantity == Quantity::nll, "only the loss takes may_end");
  require(call.has(kWidth) == (quantity == Quantity::log_mass), "only log_mass takes a width");
  const Index columns = product(kernels(T()).rows_of(gaps.family), gaps.components) + may_end;
  return launch(kernels(T()).mixture,
                {call.rows(call.flags(kMask, call.count, "mask")), call.params(kParams, columns),
                 gaps, quantity, call.optional_input(kWidth, call.count, "width"), may_end});
}

template <class T>
py::object typewise(const RowCall<T>& call) {
  enum { kTypes = 1, kParams, kObserved = 5, kAtRisk, kMask, kGaps, kNumTypes = 11 };
  const Gaps<T> gaps = call.gaps(kObserved, kGaps);
  const auto types = call.values[kNumTypes].template cast<Index>();
  require(types <= kMostTypes, "there can be at most 16777216 types");
  const Index columns = product(types, kernels(T()).rows_of(gaps.family), gaps.components);
  return launch(kernels(T()).typewise,
                {call.rows(call.flags(kMask, call.count, "mask")), call.params(kParams, columns),
                 gaps, types, call.indices(kTypes, call.count, "types"),
                 call.flags(kAtRisk, product(call.count, types), "at_risk")});
}

template <class T>
py::object cross_entropy(const RowCall<T>& call) {
  enum { kTypes, kHidden, kWeight, kMask = 4 };
  return launch(kernels(T()).cross_entropy,
                {call.rows(call.flags(kMask, call.count, "mask")),
                 call.params(kHidden, last_size(call.values[kWeight], 2)),
                 call.indices(kTypes, call.count, "types")});
}

template <class T>
py::object integral(const RowCall<T>& call) {
  enum { kFamily = 4 };
  IntegralArgs<T> args = {
      call.rows(nullptr), parse_family(call.values[kFamily]), call.input(0, call.count, "t"), {}};
  require(args.family == Family::gompertz || args.family == Family::expdecay,
          "the integral is for gompertz and expdecay");
  const int parameters = kernels(T()).rows_of(args.family) - 1;
  require(call.has(3) == (parameters == 3), "wrong number of parameters");
  for (int i = 0; i < parameters; ++i) args.theta[i] = call.input(i + 1, call.count, "a parameter");
  return launch(kernels(T()).integral, args);
}

// `results` is (outputs, final_state, saved); `result_grads` is None for the forward pass.
template <class T>
py::object recurrent(const Operands<T>& call, py::tuple results, py::handle result_grads,
                     int threads) {
  enum { kInputs, kOffsets, kWeightIh, kWeightHh, kBiasIh, kBiasHh, kState, kCell, kSave };
  const auto cell = parse<CellKind>(call.values[kCell], {"rnn_tanh", "rnn_relu", "gru", "lstm"});
  const CellShape shape = kCellShapes[int(cell)];
  const Index events = last_size(call.values[kInputs], 2),
              features = last_size(call.values[kInputs]);
  const Index sequences = product(numel(call.values[kOffsets]) - 1);
  const Index hidden = last_size(call.values[kWeightHh]), gates = product(shape.gates, hidden);
  require(hidden > 0, "there must be at least one hidden unit");
  const Index* const offsets = call.indices(kOffsets, sequences + 1, "offsets");
  if (offsets[0] != 0 || offsets[sequences] != events ||
      !std::is_sorted(offsets, offsets + sequences + 1)) {
    return py::none();
  }
  const bool backward = !result_grads.is_none();
  const bool save = backward || call.values[kSave].template cast<bool>();
  const Index outputs = product(events, hidden), saved = product(outputs, shape.saved);
  const Index states = product(shape.states, sequences, hidden);
  RecurrentArgs<T> args = {cell,
                           sequences,
                           features,
                           hidden,
                           offsets,
                           call.input(kInputs, product(events, features), "inputs"),
                           call.input(kWeightIh, product(gates, features), "weight_ih"),
                           call.input(kWeightHh, product(gates, hidden), "weight_hh"),
                           call.optional_input(kBiasIh, gates, "bias_ih"),
                           call.optional_input(kBiasHh, gates, "bias_hh"),
                           call.optional_input(kState, states, "state"),
                           required<T>(results[0], outputs, "outputs"),
                           required<T>(results[1], states, "final_state"),
                           save ? required<T>(results[2], saved, "saved") : nullptr,
                           nullptr,
                           nullptr,
                           sane_threads(threads)};
  if (!backward) {
    about_to_fill(args.outputs, outputs);
    about_to_fill(args.saved, saved);
    return launch(kernels(T()).recurrent_forward, args);
  }
  const auto grads = result_grads.cast<py::tuple>();
  args.grad_outputs = optional<T>(grads[0], outputs, "the outputs' gradient");
  args.grad_final_state = optional<T>(grads[1], states, "the final state's gradient");
  return launch(kernels(T()).recurrent_backward, args);
}

// `floating` is the position of an operand that has the operation's floating type.
void define_row_operation(py::module_& module, const char* name, int floating,
                          py::object (*single)(const RowCall<float>&),
                          py::object (*twice)(const RowCall<double>&)) {
  module.def(name, [=](py::tuple values, py::tuple grads, py::handle out, py::handle upstream,
                       double scale, int threads) {
    if (holds<double>(values[floating])) {
      return twice({{values, grads}, out, upstream, scale, threads});
    }
    return single({{values, grads}, out, upstream, scale, threads});
  });
}

}  // namespace

PYBIND11_MODULE(_C, module) {
  import_torch();
  current = usable_sets().front();

  define_row_operation(module, "mixture", 0, mixture<float>, mixture<double>);
  define_row_operation(module, "typewise", 0, typewise<float>, typewise<double>);
  define_row_operation(module, "cross_entropy", 1, cross_entropy<float>, cross_entropy<double>);
  define_row_operation(module, "integral", 0, integral<float>, integral<double>);
  module.def("recurrent", [](py::tuple values, py::tuple grads, py::tuple results,
                             py::handle result_grads, int threads) {
    if (holds<double>(values[0])) {
      return recurrent<double>({values, grads}, results, result_grads, threads);
    }
    return recurrent<float>({values, grads}, results, result_grads, threads);
  });

  module.def("instruction_sets", [] {
    py::list names;
    for (const InstructionSet* set : usable_sets()) names.append(set->name);
    return names;
  });
  module.def("instruction_set", [] { return current->name; });
  module.def("use_instruction_set", [](const std::string& name) {
    for (const InstructionSet* set : usable_sets()) {
      if (name == set->name) return void(current = set);
    }
    throw py::value_error("this processor cannot run " + name);
  });
}

}  // namespace pytpp
