// Wraps one HIP kernel for the CPU. Blocks run in turn; each thread of a block is a fiber.
#include <functional>
#include <memory>
#include <tuple>
#include <vector>

#include <hip/hip_runtime.h>

#include "launch.hpp"
#include "source.cpp"

// Saves the callee's registers on this stack, and goes on from another. swapcontext would also make a system call.
extern "C" [[gnu::visibility("hidden")]] void switch_stack(void** from, void* to);
asm(R"(
.pushsection .text
switch_stack:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
.globl switch_stack
.popsection
)");

namespace fibers {

constexpr size_t stack_size = 64 << 10;

enum class State { ready, at_exchange, at_barrier, done };

struct Fiber {
    void* top;
    dim3 index;
    State state;
    unsigned source_lane;
    uint64_t offered, received;
    std::unique_ptr<char[]> stack{new char[stack_size]};
};

void* scheduler;
Fiber* volatile current;
std::function<void()> body;

void pause(State state) {
    current->state = state;
    switch_stack(&current->top, scheduler);
}

void start() {
    body();
    pause(State::done);
}

bool wake(std::vector<Fiber>& threads, State waiting) {
    bool any = false;
    for (Fiber& thread : threads)
        if (thread.state == waiting) thread.state = State::ready, any = true;
    return any;
}

// Lanes that wait at an exchange trade values, and go on. As on a GPU, a lane that takes no part gives 0.
bool exchange(std::vector<Fiber>& threads) {
    for (size_t i = 0; i < threads.size(); ++i) {
        size_t source = i - i % warpSize + threads[i].source_lane;
        bool active = source < threads.size() && threads[source].state == State::at_exchange;
        threads[i].received = active ? threads[source].offered : 0;
    }
    return wake(threads, State::at_exchange);
}

void run_block(std::vector<Fiber>& threads, const rig::Launch& launch) {
    unsigned i = 0;
    for (Fiber& thread : threads) {
        thread.index = {i % blockDim.x, i / blockDim.x % blockDim.y, i / blockDim.x / blockDim.y};
        ++i;
        // The last block of a dimension may be partial.
        bool outside = blockIdx.x * blockDim.x + thread.index.x >= launch.global[0] ||
                       blockIdx.y * blockDim.y + thread.index.y >= launch.global[1] ||
                       blockIdx.z * blockDim.z + thread.index.z >= launch.global[2];
        thread.state = outside ? State::done : State::ready;
        // Six registers, the address to return to, and a word that aligns the stack as a call would.
        void** frame = reinterpret_cast<void**>(thread.stack.get() + stack_size) - 8;
        frame[6] = reinterpret_cast<void*>(start);
        thread.top = frame;
    }
    do {  // one pass takes every thread to its next exchange or barrier
        for (Fiber& thread : threads) {
            if (thread.state != State::ready) continue;
            current = &thread;
            threadIdx = thread.index;
            switch_stack(&scheduler, thread.top);
        }
    } while (exchange(threads) || wake(threads, State::at_barrier));
}

template <class T>
T next_argument(rig::Launch& launch) {
    T value;
    if constexpr (std::is_pointer_v<T>)
        value = (T)launch.next_pointer();  // only this cast changes the address space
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

void __syncthreads() { fibers::pause(fibers::State::at_barrier); }

uint64_t rig::exchange_bits(uint64_t bits, unsigned source_lane) {
    fibers::current->offered = bits;
    fibers::current->source_lane = source_lane % warpSize;
    fibers::pause(fibers::State::at_exchange);
    return fibers::current->received;
}

extern "C" [[gnu::visibility("default")]] void run_kernel(rig::Launch& launch) {
#define KERNEL(kernel) if (launch.name == #kernel) fibers::run_grid(kernel, launch);
    CPU_KERNELS
}
