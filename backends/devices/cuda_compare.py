"""Compares bytes on an NVIDIA GPU, so that gigabytes which are as they should be need not cross the bus."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_uint64, c_void_p

BLOCKS, THREADS = 1024, 256

# It counts the bytes that are equal, not those that differ, so a kernel that did not run confirms nothing.
_PTX = b"""
.version 6.0
.target sm_50
.address_size 64

.visible .entry count_equal(.param .u64 p_first, .param .u64 p_second, .param .u64 p_nbytes, .param .u64 p_total)
{
    .reg .pred %p;
    .reg .u32 %block, %blocks, %thread, %threads, %x, %y, %count, %other;
    .reg .u64 %first, %second, %nbytes, %total, %at, %step, %address, %wide;

    ld.param.u64 %first, [p_first];
    ld.param.u64 %second, [p_second];
    ld.param.u64 %nbytes, [p_nbytes];
    ld.param.u64 %total, [p_total];
    cvta.to.global.u64 %first, %first;
    cvta.to.global.u64 %second, %second;
    cvta.to.global.u64 %total, %total;
    mov.u32 %block, %ctaid.x;
    mov.u32 %blocks, %nctaid.x;
    mov.u32 %thread, %tid.x;
    mov.u32 %threads, %ntid.x;
    mad.lo.u32 %x, %block, %threads, %thread;
    cvt.u64.u32 %at, %x;
    mul.wide.u32 %step, %blocks, %threads;
    mov.u32 %count, 0;
NEXT:
    setp.ge.u64 %p, %at, %nbytes;
    @%p bra DONE;
    add.u64 %address, %first, %at;
    ld.global.u8 %x, [%address];
    add.u64 %address, %second, %at;
    ld.global.u8 %y, [%address];
    setp.eq.u32 %p, %x, %y;
    @%p add.u32 %count, %count, 1;
    add.u64 %at, %at, %step;
    bra NEXT;
DONE:
    // Each warp adds up its counts, and its first lane adds them to the total.
    shfl.sync.down.b32 %other, %count, 16, 31, 0xffffffff;
    add.u32 %count, %count, %other;
    shfl.sync.down.b32 %other, %count, 8, 31, 0xffffffff;
    add.u32 %count, %count, %other;
    shfl.sync.down.b32 %other, %count, 4, 31, 0xffffffff;
    add.u32 %count, %count, %other;
    shfl.sync.down.b32 %other, %count, 2, 31, 0xffffffff;
    add.u32 %count, %count, %other;
    shfl.sync.down.b32 %other, %count, 1, 31, 0xffffffff;
    add.u32 %count, %count, %other;
    and.b32 %x, %thread, 31;
    setp.eq.u32 %p, %x, 0;
    cvt.u64.u32 %wide, %count;
    @%p red.global.add.u64 [%total], %wide;
    ret;
}
"""


class EqualBytes:
    """Needs the runtime's context to be current. Where the driver cannot compile the kernel, nothing is counted."""

    def __init__(self) -> None:
        self._driver, module, self._kernel = ctypes.CDLL("libcuda.so.1"), c_void_p(), c_void_p()
        if self._driver.cuModuleLoadData(byref(module), _PTX) == 0:
            self._driver.cuModuleGetFunction(byref(self._kernel), module, b"count_equal")

    def count(self, pattern: int, pointers: Sequence[int], nbytes: int, total: int) -> None:
        """Adds to the 64-bit integer at `total` how many bytes at these pointers equal the pattern's."""
        values = [c_uint64(each) for each in (pattern, 0, nbytes, total)]
        arguments = (c_void_p * len(values))(*map(ctypes.addressof, values))
        for pointer in pointers if self._kernel else ():
            values[1].value = pointer
            self._driver.cuLaunchKernel(self._kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0, None, arguments, None)
