// One step of each recurrent cell for one hidden unit, in torch.nn's order of gates.
#pragma once

#include "arguments.h"
#include "special.h"

namespace pytpp {

template <CellKind Kind>
struct CellBase {
  static constexpr int kGates = kCellShapes[int(Kind)].gates;
  static constexpr int kStates = kCellShapes[int(Kind)].states;
  static constexpr int kSaved = kCellShapes[int(Kind)].saved;
  // Whether the input's and the state's parts of the gates have different gradients.
  static constexpr bool kSplitGates = Kind == CellKind::gru;
};

// forward: from the two parts of the gates, advance `state` and fill `saved`.
// backward: turn `grad` from the new state's gradient into the part of the old state's that does
// not pass through the gates. `output` is the new h and `before` the old state.

template <CellKind Kind>
struct RnnCell : CellBase<Kind> {
  template <class V>
  static PYTPP_INLINE void forward(const V* from_input, const V* from_state, V* state, V*) {
    const V sum = from_input[0] + from_state[0];
    state[0] = Kind == CellKind::rnn_relu ? at_least(sum, 0) : hyperbolic_tangent(sum);
  }

  template <class V>
  static PYTPP_INLINE void backward(const V*, V output, const V*, V* grad, V* to_input, V*) {
    to_input[0] = Kind == CellKind::rnn_relu ? select(output > 0, grad[0], 0)
                                             : grad[0] * (1 - output * output);
    grad[0] = 0;
  }
};

struct GruCell : CellBase<CellKind::gru> {
  template <class V>
  static PYTPP_INLINE void forward(const V* from_input, const V* from_state, V* state, V* saved) {
    const V reset = sigmoid(from_input[0] + from_state[0]);
    const V update = sigmoid(from_input[1] + from_state[1]);
    const V fresh = hyperbolic_tangent(from_input[2] + reset * from_state[2]);
    state[0] = fresh + update * (state[0] - fresh);
    saved[0] = reset, saved[1] = update, saved[2] = fresh, saved[3] = from_state[2];
  }

  template <class V>
  static PYTPP_INLINE void backward(const V* saved, V, const V* before, V* grad, V* to_input,
                                    V* to_state) {
    const V reset = saved[0], update = saved[1], fresh = saved[2];
    const V to_fresh = grad[0] * (1 - update);
    to_input[2] = to_fresh * (1 - fresh * fresh);
    to_state[2] = to_input[2] * reset;
    to_input[1] = to_state[1] = to_fresh * update * (before[0] - fresh);
    to_input[0] = to_state[0] = to_state[2] * saved[3] * (1 - reset);
    grad[0] *= update;
  }
};

struct LstmCell : CellBase<CellKind::lstm> {
  template <class V>
  static PYTPP_INLINE void forward(const V* from_input, const V* from_state, V* state, V* saved) {
    const V enter = sigmoid(from_input[0] + from_state[0]);
    const V keep = sigmoid(from_input[1] + from_state[1]);
    const V fresh = hyperbolic_tangent(from_input[2] + from_state[2]);
    const V show = sigmoid(from_input[3] + from_state[3]);
    state[1] = keep * state[1] + enter * fresh;
    state[0] = show * hyperbolic_tangent(state[1]);
    saved[0] = enter, saved[1] = keep, saved[2] = fresh, saved[3] = show, saved[4] = state[1];
  }

  template <class V>
  static PYTPP_INLINE void backward(const V* saved, V output, const V* before, V* grad, V* to_input,
                                    V*) {
    const V enter = saved[0], keep = saved[1], fresh = saved[2], show = saved[3];
    const V shown = hyperbolic_tangent(saved[4]);
    const V to_cell = grad[1] + grad[0] * show * (1 - shown * shown);
    to_input[0] = to_cell * fresh * enter * (1 - enter);
    to_input[1] = to_cell * before[1] * keep * (1 - keep);
    to_input[2] = to_cell * enter * (1 - fresh * fresh);
    to_input[3] = grad[0] * output * (1 - show);
    grad[0] = 0;
    grad[1] = to_cell * keep;
  }
};

// Calls visitor(cell) with an instance of the kind's struct.
template <class Visitor>
auto with_cell(CellKind kind, Visitor visitor) {
  switch (kind) {
    case CellKind::rnn_tanh:
      return visitor(RnnCell<CellKind::rnn_tanh>{});
    case CellKind::rnn_relu:
      return visitor(RnnCell<CellKind::rnn_relu>{});
    case CellKind::gru:
      return visitor(GruCell{});
    case CellKind::lstm:
      return visitor(LstmCell{});
  }
  __builtin_unreachable();
}

}  // namespace pytpp
