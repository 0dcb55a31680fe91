cmake_minimum_required(VERSION 3.24)
project(pytpp LANGUAGES CXX)

option(PYTPP_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "The kernels need GCC or Clang; found ${CMAKE_CXX_COMPILER_ID}.")
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP REQUIRED)

include_directories(csrc)
# No fast-math: the kernels rely on infinities and NaN. Scratch vectors are also read as scalars.
add_compile_options(-Wall -Wextra -ffp-contract=fast -fno-strict-aliasing)
if(PYTPP_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

pybind11_add_module(_C NO_EXTRAS csrc/bindings.cpp)

# The same source, once for each instruction set; the bindings choose one at run time.
function(add_instruction_set name)
  add_library(${name} OBJECT csrc/cpu/kernels.cpp)
  target_compile_definitions(${name} PRIVATE PYTPP_ISA=${name})
  target_compile_options(${name} PRIVATE -fno-exceptions ${ARGN})
  target_link_libraries(${name} PUBLIC OpenMP::OpenMP_CXX)
  target_link_libraries(_C PRIVATE ${name})
endfunction()

add_instruction_set(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  add_instruction_set(avx2 -mavx2 -mfma)
  add_instruction_set(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma)
  target_compile_definitions(_C PRIVATE PYTPP_HAS_AVX)
endif()
