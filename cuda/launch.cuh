
// The loop around a kernel, and the reduction of its results within a block.

INLINE u64 first_index() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
INLINE u64 index_stride() { return u64(gridDim.x) * blockDim.x; }

template <class T> INLINE T shuffled_down(T value, u32 lanes) {
    each_scalar(value, [&](auto& scalar) {
        if constexpr (sizeof scalar < 4) scalar = __shfl_down_sync(~0u, i32(scalar), lanes);
        else scalar = __shfl_down_sync(~0u, scalar, lanes);
    });
    return value;
}

// Thread 0 gets the result. The order is fixed, so floats repeat. Blocks are whole warps, at most eight.
template <class T, class Combine> INLINE T block_total(T value, Combine combine) {
    __shared__ T warp_totals[8];
    for (u32 lanes = 1; lanes < 32; lanes *= 2) value = combine(value, shuffled_down(value, lanes));
    if (threadIdx.x % 32 == 0) warp_totals[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x == 0)
        for (u32 warp = 1; warp < blockDim.x / 32; ++warp) value = combine(value, warp_totals[warp]);
    return value;
}

// Each block stores its total in `partials`, unless there is nothing to combine.
template <class Planes, class Call, class Identity, class Combine>
INLINE void run_kernel(u64 count, Planes partials, Call call, Identity identity, Combine combine) {
    auto total = identity();
    for (u64 index = first_index(); index < count; index += index_stride()) total = combine(total, call(index));
    if constexpr (!is_same<decltype(total), unit>) {
        total = block_total(total, combine);
        if (threadIdx.x == 0) store_planes(partials, blockIdx.x, total);
    }
}
