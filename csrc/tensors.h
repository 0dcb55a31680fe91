// Pointers from torch tensors, through their Python interface, so that nothing links to libtorch.
// The Python layer gives users their error messages; these checks make sure that no call, however
// it was reached, can hand a kernel the wrong memory.
#pragma once

#include <pybind11/pybind11.h>

#include <string>
#include <type_traits>

#if defined(__linux__)
#include <sys/mman.h>
#endif

#include "arguments.h"

namespace pytpp {

namespace py = pybind11;

// Looked up once, and never released: the interpreter may be gone before a static's destructor
// runs.
struct Torch {
  py::handle float32, float64, int64, boolean;
  py::handle dtype, is_cpu, is_contiguous, numel, data_ptr;
};

inline Torch torch;

inline void import_torch() {
  const auto module = py::module_::import("torch");
  const auto get = [&](const char* name) { return py::object(module.attr(name)).release(); };
  torch = {get("float32"), get("float64"), get("int64"), get("bool"), {}, {}, {}, {}, {}};
  torch.dtype = PyUnicode_InternFromString("dtype");
  torch.is_cpu = PyUnicode_InternFromString("is_cpu");
  torch.is_contiguous = PyUnicode_InternFromString("is_contiguous");
  torch.numel = PyUnicode_InternFromString("numel");
  torch.data_ptr = PyUnicode_InternFromString("data_ptr");
}

inline void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

// The product of sizes, which must be neither negative nor absurd.
template <class... Sizes>
Index product(Sizes... sizes) {
  Index result = 1;
  for (const Index size : {Index(sizes)...}) {
    require(size >= 0 && size < (Index(1) << 44) && !__builtin_mul_overflow(result, size, &result),
            "a size is out of range");
  }
  return result;
}

inline Index numel(py::handle tensor) { return tensor.attr(torch.numel)().cast<Index>(); }

template <class T>
py::handle dtype_of() {
  if constexpr (std::is_same_v<T, float>) return torch.float32;
  if constexpr (std::is_same_v<T, double>) return torch.float64;
  if constexpr (std::is_same_v<T, Index>) return torch.int64;
  return torch.boolean;
}

template <class T>
bool holds(py::handle tensor) {
  return dtype_of<T>().is(py::object(tensor.attr(torch.dtype)));
}

// The data of a contiguous CPU tensor of `count` values of type T, or null for None.
template <class T>
T* optional(py::handle tensor, Index count, const char* name) {
  if (tensor.is_none()) return nullptr;
  if (holds<T>(tensor) && tensor.attr(torch.is_cpu).cast<bool>() &&
      tensor.attr(torch.is_contiguous)().cast<bool>() && numel(tensor) == count) {
    const auto address = tensor.attr(torch.data_ptr)().cast<std::uintptr_t>();
    if (address || count == 0) return reinterpret_cast<T*>(address);
  }
  throw py::value_error(std::string(name) + " must be a contiguous CPU tensor of " +
                        std::to_string(count) + " " + std::string(py::str(dtype_of<T>())));
}

template <class T>
T* required(py::handle tensor, Index count, const char* name) {
  if (tensor.is_none()) throw py::value_error(std::string(name) + " is required");
  return optional<T>(tensor, count, name);
}

// Touching a fresh array for the first time costs more than the kernel that fills it, unless the
// system maps it in huge pages.
template <class T>
T* about_to_fill(T* data, [[maybe_unused]] Index count) {
#if defined(MADV_HUGEPAGE)
  constexpr std::uintptr_t kHugePage = 2 << 20;
  const auto start = (reinterpret_cast<std::uintptr_t>(data) + kHugePage - 1) & ~(kHugePage - 1);
  const auto end = (reinterpret_cast<std::uintptr_t>(data) + count * sizeof(T)) & ~(kHugePage - 1);
  if (data && end > start) madvise(reinterpret_cast<void*>(start), end - start, MADV_HUGEPAGE);
#endif
  return data;
}

template <class T>
T* output(py::handle tensor, Index count, const char* name) {
  return about_to_fill(optional<T>(tensor, count, name), count);
}

// An operation's tensor arguments, each beside the place for its gradient.
template <class T>
struct Operands {
  py::tuple values, grads;

  bool has(int position) const { return !values[position].is_none(); }

  Input<T> input(int position, Index count, const char* name) const {
    return {required<T>(values[position], count, name), output<T>(grads[position], count, name)};
  }

  Input<T> optional_input(int position, Index count, const char* name) const {
    return has(position) ? input(position, count, name) : Input<T>{};
  }

  const Flag* flags(int position, Index count, const char* name) const {
    return optional<Flag>(values[position], count, name);
  }

  const Index* indices(int position, Index count, const char* name) const {
    return required<Index>(values[position], count, name);
  }
};

}  // namespace pytpp
