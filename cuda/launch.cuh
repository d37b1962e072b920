
// The loop around a kernel, and the reduction of its results within a block. backend/program.rs defines these before it:
//
//   Arguments, call_kernel   the kernel's bound arguments, and its call for one index
//   identity, combine        the reducer of its result
//   ITEMS                    how many indices a thread takes in each round
//   HAS_ONE_ROUND            whether the launch has a thread for every index
//   LAUNCH_BOUNDS            any limits on its blocks, from which the compiler knows its registers
//   ENTRY                    the name that profilers show

// A block is whole warps, and at most this many.
#define MOST_WARPS 8

// Thread 0 gets the result.
template <class T> INLINE T block_total(T value) {
    __shared__ T warp_totals[MOST_WARPS];
    value = warp_total(value);
    if (threadIdx.x % LANES == 0) warp_totals[threadIdx.x / LANES] = value;
    __syncthreads();
    if (threadIdx.x == 0)
        for (u32 warp = 1; warp < blockDim.x / LANES; ++warp) value = combine(value, warp_totals[warp]);
    return value;
}

// Each block stores its total in `partials`, unless there is nothing to combine. It is a template so that
// `if constexpr` can leave that out.
template <class T> INLINE void run_kernel(const Arguments& arguments, u64 count, Planes partials, T total) {
    u64 index = u64(blockIdx.x) * blockDim.x * ITEMS + threadIdx.x;
    u64 stride = u64(gridDim.x) * blockDim.x * ITEMS;
#pragma unroll 1
    for (; index < count; index += stride) {
        // Combining after the last call lets the loads of all calls be in flight together.
        T values[ITEMS];
#pragma unroll
        for (u32 k = 0; k < ITEMS; ++k)
            values[k] = index + k * blockDim.x < count ? call_kernel(arguments, index + k * blockDim.x) : identity();
#pragma unroll
        for (u32 k = 0; k < ITEMS; ++k) total = combine(total, values[k]);
        // Around a loop, the compiler would keep the address of every plane in registers.
        if (HAS_ONE_ROUND) break;
    }
    if constexpr (!is_same<T, unit>) {
        total = block_total(total);
        if (threadIdx.x == 0) store_planes(partials, blockIdx.x, total);
    }
}

// With `__grid_constant__`, a reference to the arguments does not make each thread copy them.
extern "C" __global__ void LAUNCH_BOUNDS ENTRY(const __grid_constant__ Arguments arguments, u64 count, Planes partials) {
    run_kernel(arguments, count, partials, identity());
}
