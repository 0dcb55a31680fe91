// The list of families.
#pragma once

#include "arguments.h"
#include "families/expdecay.h"
#include "families/gaussian.h"
#include "families/gompertz.h"
#include "families/logcauchy.h"
#include "families/lognormal.h"
#include "families/weibull.h"

namespace pytpp {

template <template <class> class F>
struct Tag {};

// Calls visitor(Tag<F>) for the family's template F.
template <class Visitor>
auto with_family(Family family, Visitor visitor) {
  switch (family) {
    case Family::lognormal:
      return visitor(Tag<LogNormal>{});
    case Family::gompertz:
      return visitor(Tag<Gompertz>{});
    case Family::expdecay:
      return visitor(Tag<ExpDecay>{});
    case Family::weibull:
      return visitor(Tag<Weibull>{});
    case Family::logcauchy:
      return visitor(Tag<LogCauchy>{});
    case Family::gaussian:
      return visitor(Tag<Gaussian>{});
  }
  __builtin_unreachable();
}

struct Unevaluated {
  using Scalar = float;
};

template <template <class> class F>
constexpr int rows_of(Tag<F>) {
  return 1 + F<Unevaluated>::kParameters;
}

// Columns for each component: its logit and its parameters.
inline int rows_of(Family family) {
  return with_family(family, [](auto tag) { return rows_of(tag); });
}

}  // namespace pytpp
