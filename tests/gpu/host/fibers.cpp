#include "fibers.h"

#include <ucontext.h>

#include <cstdlib>
#include <memory>
#include <vector>

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(...)
#define __sanitizer_finish_switch_fiber(...)
#endif

namespace fibers {

thread_local Coordinate threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr int kWarp = 32, kStackBytes = 1 << 18;

enum class State { ready, at_barrier, at_shuffle, done };

struct Fiber {
  std::unique_ptr<char[]> stack;
  void* resume[5];
  State state;
  int site, step;
  unsigned mask;
  std::uint64_t sent, received;
};

struct Scheduler {
  std::vector<std::unique_ptr<Fiber>> fibers;
  void* resume[5];
  const void* stack = nullptr;
  std::size_t stack_bytes = 0;
  const std::function<void()>* kernel;
  std::vector<unsigned char> shared;
  int skipped_site;
  const char* error;
};

thread_local Scheduler scheduler;

Fiber& current() { return *scheduler.fibers[threadIdx.x]; }

// The compiler's own jumps, since swapcontext makes a system call each time.
[[gnu::noinline, gnu::no_sanitize("address", "undefined")]] void jump(void** to) {
  __builtin_longjmp(to, 1);
}

[[gnu::noinline]] void pause(State state) {
  current().state = state;
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, scheduler.stack, scheduler.stack_bytes);
  if (!__builtin_setjmp(current().resume)) jump(scheduler.resume);
  __sanitizer_finish_switch_fiber(fake_stack, &scheduler.stack, &scheduler.stack_bytes);
  (void)fake_stack;
}

// Fibers are kept from launch to launch.
void fiber_main() {
  __sanitizer_finish_switch_fiber(nullptr, &scheduler.stack, &scheduler.stack_bytes);
  while (true) {
    (*scheduler.kernel)();
    pause(State::done);
  }
}

[[gnu::noinline, gnu::no_sanitize("address", "undefined")]] void begin(Fiber& fiber) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fiber.stack.get(), 0, kStackBytes};
  makecontext(&context, fiber_main, 0);
  setcontext(&context);
}

[[gnu::noinline]] void resume(Fiber& fiber) {
  const bool fresh = !fiber.stack;
  if (fresh) fiber.stack.reset(new char[kStackBytes]);
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, fiber.stack.get(), kStackBytes);
  if (!__builtin_setjmp(scheduler.resume)) fresh ? begin(fiber) : jump(fiber.resume);
  __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
  (void)fake_stack;
}

// Releases the waiting threads if this one was the last that they waited for.
void release_if_complete(unsigned thread) {
  const Fiber& last = *scheduler.fibers[thread];
  const bool shuffling = last.state == State::at_shuffle;
  const unsigned first = shuffling ? thread / kWarp * kWarp : 0;
  const auto for_each_member = [&](auto visit) {
    if (!shuffling) {
      for (unsigned i = 0; i < blockDim.x; ++i) visit(i, *scheduler.fibers[i]);
    }
    for (unsigned rest = shuffling ? last.mask : 0; rest; rest &= rest - 1) {
      visit(first + __builtin_ctz(rest), *scheduler.fibers[first + __builtin_ctz(rest)]);
    }
  };
  bool complete = true;
  for_each_member([&](unsigned, const Fiber& other) {
    complete &=
        other.state == last.state &&
        (shuffling ? other.mask == last.mask && other.step == last.step : other.site == last.site);
  });
  if (!complete) return;
  for_each_member([&](unsigned i, Fiber& other) {
    if (shuffling) other.received = scheduler.fibers[i ^ other.step]->sent;
    other.state = State::ready;
  });
}

const char* run_block(bool reverse) {
  for (unsigned i = 0; i < blockDim.x; ++i) scheduler.fibers[i]->state = State::ready;
  for (unsigned running = blockDim.x; running > 0;) {
    bool progress = false;
    for (unsigned i = 0; i < blockDim.x; ++i) {
      threadIdx.x = reverse ? blockDim.x - 1 - i : i;
      if (current().state != State::ready) continue;
      resume(current());
      if (scheduler.error) return scheduler.error;
      current().state == State::done ? void(--running) : release_if_complete(threadIdx.x);
      progress = true;
    }
    if (!progress) return "deadlock: a barrier or shuffle that some thread never reaches";
  }
  return nullptr;
}

int setting(const char* name) { return std::getenv(name) ? std::atoi(std::getenv(name)) : 0; }

}  // namespace

const char* run_grid(long blocks, int threads, int shared_bytes,
                     const std::function<void()>& kernel) {
  if (threads % kWarp || threads > 1024 || shared_bytes > 48 << 10) return "invalid configuration";
  while (int(scheduler.fibers.size()) < threads)
    scheduler.fibers.push_back(std::make_unique<Fiber>());
  scheduler.kernel = &kernel, scheduler.error = nullptr;
  scheduler.skipped_site = setting("PYTPP_HOST_SKIP_BARRIER");
  const bool reverse = setting("PYTPP_HOST_REVERSE");
  blockDim.x = threads, gridDim.x = blocks;
  for (long block = 0; block < blocks; ++block) {
    blockIdx.x = reverse ? blocks - 1 - block : block;
    // Of the exact size, for the sanitizer, and all NaN, so that reading it too early shows.
    scheduler.shared = std::vector<unsigned char>(shared_bytes, 0xff);
    if (const char* const error = run_block(reverse)) {
      scheduler.fibers.clear();
      return error;
    }
  }
  return nullptr;
}

void* shared_memory() { return scheduler.shared.data(); }

void barrier(int site) {
  if (site == scheduler.skipped_site) return;
  current().site = site;
  pause(State::at_barrier);
}

std::uint64_t shuffle_xor(unsigned mask, std::uint64_t bits, int step) {
  const unsigned lane = threadIdx.x % kWarp;
  if (!(mask >> lane & 1) || !(mask >> (lane ^ step) & 1))
    scheduler.error = "a shuffle outside its mask";
  Fiber& fiber = current();
  fiber.mask = mask, fiber.step = step, fiber.sent = bits;
  pause(State::at_shuffle);
  return fiber.received;
}

}  // namespace fibers
