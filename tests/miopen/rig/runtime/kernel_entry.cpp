// Wraps one HIP kernel for the CPU. Blocks run in turn; each thread of a block is a fiber.
#include <ucontext.h>

#include <functional>
#include <memory>
#include <tuple>
#include <vector>

#include <hip/hip_runtime.h>

#include "launch.hpp"
#include "source.cpp"

namespace fibers {

constexpr size_t stack_size = 64 << 10;

struct Fiber {
    ucontext_t context;
    dim3 index;
    bool done;
    std::unique_ptr<char[]> stack{new char[stack_size]};
};

ucontext_t scheduler;
Fiber* current;
std::function<void()> body;

void start() {
    body();
    current->done = true;
}

void run_block(std::vector<Fiber>& threads, const rig::Launch& launch) {
    unsigned i = 0, running = 0;
    for (Fiber& thread : threads) {
        thread.index = {i % blockDim.x, i / blockDim.x % blockDim.y, i / blockDim.x / blockDim.y};
        ++i;
        // The last block of a dimension may be partial.
        thread.done = blockIdx.x * blockDim.x + thread.index.x >= launch.global[0] ||
                      blockIdx.y * blockDim.y + thread.index.y >= launch.global[1] ||
                      blockIdx.z * blockDim.z + thread.index.z >= launch.global[2];
        if (thread.done) continue;
        getcontext(&thread.context);
        thread.context.uc_stack = {thread.stack.get(), 0, stack_size};
        thread.context.uc_link = &scheduler;
        makecontext(&thread.context, start, 0);
        ++running;
    }
    while (running) {  // one pass takes every thread to its next barrier
        for (Fiber& thread : threads) {
            if (thread.done) continue;
            current = &thread;
            threadIdx = thread.index;
            swapcontext(&scheduler, &thread.context);
            running -= thread.done;
        }
    }
}

template <class T>
T next_argument(rig::Launch& launch) {
    T value;
    if constexpr (std::is_pointer_v<T>)
        value = static_cast<T>(launch.next_pointer());
    else
        std::memcpy(&value, launch.next_value(sizeof(T), alignof(T)), sizeof(T));
    return value;
}

template <class... Args>
void run_grid(void (*kernel)(Args...), rig::Launch& launch) {
    std::tuple<Args...> arguments{next_argument<Args>(launch)...};
    body = [&] { std::apply(kernel, arguments); };
    blockDim = {unsigned(launch.local[0]), unsigned(launch.local[1]), unsigned(launch.local[2])};
    gridDim = {launch.groups(0), launch.groups(1), launch.groups(2)};
    std::vector<Fiber> threads(blockDim.x * blockDim.y * blockDim.z);
    for (blockIdx.z = 0; blockIdx.z < gridDim.z; ++blockIdx.z)
        for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y)
            for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) run_block(threads, launch);
}

}  // namespace fibers

void __syncthreads() { swapcontext(&fibers::current->context, &fibers::scheduler); }

extern "C" [[gnu::externally_visible]] void run_kernel(rig::Launch& launch) {
    fibers::run_grid(CPU_KERNEL_NAME, launch);
}
