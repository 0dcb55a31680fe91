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

template <class T>
struct Tag {
  using Type = T;
};

// Calls visitor(Tag<F>) for the family's struct F.
template <class V, class Visitor>
auto with_family(Family family, Visitor visitor) {
  switch (family) {
    case Family::lognormal:
      return visitor(Tag<LogNormal<V>>{});
    case Family::gompertz:
      return visitor(Tag<Gompertz<V>>{});
    case Family::expdecay:
      return visitor(Tag<ExpDecay<V>>{});
    case Family::weibull:
      return visitor(Tag<Weibull<V>>{});
    case Family::logcauchy:
      return visitor(Tag<LogCauchy<V>>{});
    case Family::gaussian:
      return visitor(Tag<Gaussian<V>>{});
  }
  __builtin_unreachable();
}

}  // namespace pytpp
