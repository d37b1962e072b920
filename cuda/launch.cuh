
// The loop around a kernel, and the reduction of its results within a block. backend/source.rs defines the rest.
#ifdef __CUDACC__

template <class T> INLINE T shuffled_down(T value, u32 lanes) {
    each_scalar(value, [&](auto& scalar) {
        if constexpr (sizeof scalar < 4) scalar = __shfl_down_sync(~0u, i32(scalar), lanes);
        else scalar = __shfl_down_sync(~0u, scalar, lanes);
    });
    return value;
}

// Thread 0 gets the result. The order is fixed, so floats repeat. Blocks are whole warps, at most eight.
template <class T> INLINE T block_total(T value) {
    __shared__ T warp_totals[8];
    for (u32 lanes = 1; lanes < 32; lanes *= 2) value = combine(value, shuffled_down(value, lanes));
    if (threadIdx.x % 32 == 0) warp_totals[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x == 0)
        for (u32 warp = 1; warp < blockDim.x / 32; ++warp) value = combine(value, warp_totals[warp]);
    return value;
}

// Each block stores its total in `partials`, unless there is nothing to combine.
template <class T> INLINE void run_kernel(const Arguments& arguments, u64 count, Planes partials, T total) {
    u64 index = u64(blockIdx.x) * blockDim.x + threadIdx.x, stride = u64(gridDim.x) * blockDim.x;
#pragma unroll 1
    for (; index < count; index += stride) total = combine(total, call_kernel(arguments, index));
    if constexpr (!is_same<T, unit>) {
        total = block_total(total);
        if (threadIdx.x == 0) store_planes(partials, blockIdx.x, total);
    }
}

extern "C" __global__ void ENTRY(const __grid_constant__ Arguments arguments, u64 count, Planes partials) {
    run_kernel(arguments, count, partials, identity());
}

#endif
