// -log softmax(logits)[type].
#pragma once

#include "cuda/row.cuh"

namespace pytpp::cuda {

template <class T>
__global__ void cross_entropy_kernel(const PYTPP_ARGUMENT CrossEntropyArgs<T> args, int threads) {
  using V = Value<T>;
  const Group group(threads);
  const Index row = group.number(), types = args.params.columns;
  if (row >= args.rows.count) return;
  const Index own = args.types[row];
  if (settled(args.rows, args.params, group, row, own >= 0 && own < types)) return;
  const Columns<T> logits = {args.params, row * types};
  Total<V> sum;
  for (Index type = group.lane; type < types; type += group.size) sum.add(logits[type], 1);
  sum.combine(group);
  // By the thread that will overwrite this logit.
  if (own % group.size == group.lane)
    write(args.rows.out, row, log(sum.total) + (sum.top - logits[own]));
  if (!logits.wants_gradient()) return;
  const V upstream = upstream_of(args.rows, row);
  for (Index type = group.lane; type < types; type += group.size) {
    logits.put_gradient(type, upstream * (sum.share(logits[type], 1) - (type == own ? 1 : 0)));
  }
}

}  // namespace pytpp::cuda
