
// The loop around a kernel, and the reduction of its results within a block. backend/program.rs defines the rest.

// Thread 0 gets the result. Blocks are whole warps, at most eight.
template <class T> INLINE T block_total(T value) {
    __shared__ T warp_totals[8];
    value = warp_total(value);
    if (threadIdx.x % 32 == 0) warp_totals[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x == 0)
        for (u32 warp = 1; warp < blockDim.x / 32; ++warp) value = combine(value, warp_totals[warp]);
    return value;
}

// Each block stores its total in `partials`, unless there is nothing to combine.
template <class T> INLINE void run_kernel(const Arguments& arguments, u64 count, Planes partials, T total) {
    u64 index = u64(blockIdx.x) * blockDim.x * ITEMS + threadIdx.x, stride = u64(gridDim.x) * blockDim.x * ITEMS;
#pragma unroll 1
    for (; index < count; index += stride) {
        // Combining after the last call lets the loads of all calls be in flight together.
        T values[ITEMS];
#pragma unroll
        for (u32 k = 0; k < ITEMS; ++k)
            values[k] = index + k * blockDim.x < count ? call_kernel(arguments, index + k * blockDim.x) : identity();
#pragma unroll
        for (u32 k = 0; k < ITEMS; ++k) total = combine(total, values[k]);
    }
    if constexpr (!is_same<T, unit>) {
        total = block_total(total);
        if (threadIdx.x == 0) store_planes(partials, blockIdx.x, total);
    }
}

extern "C" __global__ void ENTRY(const __grid_constant__ Arguments arguments, u64 count, Planes partials) {
    run_kernel(arguments, count, partials, identity());
}
