// Lets the attention kernels compile. They draw numbers only for dropout, which the backend never asks for.
#pragma once
#include <cstdlib>

namespace rocrand_device {
struct xorwow_engine {
    constexpr unsigned next() { return 0; }
};
}  // namespace rocrand_device

using rocrand_state_xorwow = rocrand_device::xorwow_engine;

inline void rocrand_init(unsigned long long, unsigned long long, unsigned long long, rocrand_state_xorwow*) {
    std::abort();
}
