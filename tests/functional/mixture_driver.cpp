// Runs the mixture kernel without Python, for an emulated processor. Each line of input is
//   family quantity components t width parameters...
// and gives four lines of "value gradient...": float32 and float64, stored and projected.
#include <cstdio>
#include <iostream>
#include <vector>

#include "cpu/kernels.h"
#include "families/families.h"

using namespace pytpp;

template <class T>
void run(const Kernels<T>& kernels, Family family, Quantity quantity, Index components, T t,
         T width, const std::vector<double>& given) {
  const std::vector<T> params(given.begin(), given.end());
  for (const bool projected : {false, true}) {
    std::vector<T> grad(params.size());
    T value, one = 1;
    MixtureArgs<T> args = {};
    args.rows.count = 1, args.rows.scale = 1, args.rows.out = &value, args.rows.threads = 1;
    args.params.columns = params.size(), args.params.projected = projected;
    args.params.features = projected;
    args.params.source = {&one, nullptr};
    const Input<T> input = {params.data(), grad.data()};
    (projected ? args.params.weight : args.params.source) = input;
    args.gaps = {family, components, {&t, nullptr}, nullptr, 0};
    args.quantity = quantity;
    args.width = {&width, nullptr};
    kernels.mixture(args);
    std::printf("%.17g", double(value));
    for (const T entry : grad) std::printf(" %.17g", double(entry));
    std::puts("");
  }
}

int main() {
  const InstructionSet& set = baseline::kInstructionSet;
  std::puts(set.name);
  int family, quantity;
  Index components;
  double t, width;
  while (std::cin >> family >> quantity >> components >> t >> width) {
    std::vector<double> params(rows_of(Family(family)) * components);
    for (double& entry : params) std::cin >> entry;
    run<float>(set.float32, Family(family), Quantity(quantity), components, t, width, params);
    run<double>(set.float64, Family(family), Quantity(quantity), components, t, width, params);
  }
}
