
// A scan that reads each value once. A block of eight warps takes a tile, and the tiles are the leaves of a tree with
// 32 children to a node. The last tile of a node publishes its total, and a tile adds up the earlier siblings of each
// of its ancestors. So the order of combination does not depend on timing, and no chain of waits is longer than the
// tree is high. Blocks start in order, so those that one waits for are running.

typedef decltype(identity()) Total;

// Each word of a total lies beside its own flag, so that no fence is needed.
union Words { Total total; u32 words[WORDS]; INLINE Words() {} };
static_assert(sizeof(Total) <= 4 * WORDS);

INLINE void publish(volatile u64* slot, Total total) {
    Words parts;
    parts.total = total;
    for (u32 k = 0; k < WORDS; ++k) slot[k] = 1ull << 32 | parts.words[k];
}

INLINE Total await(volatile u64* slot) {
    Words parts;
    for (u32 tries = 1;; ++tries) {
        u64 flags = 1;
        for (u32 k = 0; k < WORDS; ++k) {
            u64 word = slot[k];
            parts.words[k] = u32(word);
            flags &= word >> 32;
        }
        if (flags) return parts.total;
        // A tile that faulted never publishes.
        if (tries % 1024 == 0 && *(volatile u32*)messages.counts) END_THREAD;
    }
}

INLINE volatile u64* slot_of(u64* state, u32 level, u32 node) {
    for (u32 below = 0, nodes = gridDim.x; below < level; ++below, nodes = nodes / 32 + 1) state += u64(nodes) * WORDS;
    return state + u64(node) * WORDS;
}

// Lane 0 gets the total of the earlier siblings of this tile's ancestor.
INLINE Total siblings(u64* state, u32 level) {
    u32 node = u64(blockIdx.x) >> 5 * level, lane = threadIdx.x % 32;
    return warp_total(lane < node % 32 ? await(slot_of(state, level, node - node % 32 + lane)) : identity());
}

extern "C" __global__ void __launch_bounds__(256) ENTRY(const __grid_constant__ Arguments arguments, u64 count, Planes planes) {
    __shared__ Total warp_totals[8], level_totals[8];
    u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    u64 first = (u64(blockIdx.x) * 8 + warp) * 32 * ITEMS + lane, *state = (u64*)planes.m_base;
    auto from_lane = [](Total value, u32 lane) { return shuffled(value, [&](auto x) { return __shfl_sync(~0u, x, lane); }); };

    Total values[ITEMS], total = identity();
#pragma unroll
    for (u32 k = 0; k < ITEMS; ++k) values[k] = first + 32 * k < count ? call_kernel(arguments, first + 32 * k) : identity();
#pragma unroll
    for (u32 k = 0; k < ITEMS; ++k) total = combine(total, values[k]);
    total = warp_total(total);
    if (lane == 0) warp_totals[warp] = total;
    __syncthreads();

    if (warp == 7) {
        total = warp_totals[0];
        for (u32 other = 1; other < 8; ++other) total = combine(total, warp_totals[other]);
        for (u32 level = 0, node = blockIdx.x;; ++level, node /= 32) {
            if (lane == 0) publish(slot_of(state, level, node), total);
            if (node % 32 != 31) break;
            total = combine(siblings(state, level), total);
        }
    }

    // The scan within the warp fills the wait for the other tiles.
    Total before = identity();
#pragma unroll
    for (u32 k = 0; k < ITEMS; ++k) {
        for (u32 lanes = 1; lanes < 32; lanes *= 2) {
            Total lower = shuffled(values[k], [&](auto x) { return __shfl_up_sync(~0u, x, lanes); });
            if (lane >= lanes) values[k] = combine(lower, values[k]);
        }
        values[k] = combine(before, values[k]);
        before = from_lane(values[k], 31);
    }
    if (warp < 7) {
        total = u64(blockIdx.x) >> 5 * warp ? siblings(state, warp) : identity();
        if (lane == 0) level_totals[warp] = total;
    }
    __syncthreads();

    Total start = identity();
    for (u32 level = 7; level-- > 0;) start = combine(start, level_totals[level]);
    for (u32 other = 0; other < warp; ++other) start = combine(start, warp_totals[other]);
    before = start;
#pragma unroll
    for (u32 k = 0; k < ITEMS; ++k) {
        Total through = combine(start, values[k]), previous = from_lane(through, lane - 1);
        if (first + 32 * k < count) PUT(const_cast<Arguments&>(arguments), first + 32 * k, lane ? previous : before, through);
        before = previous;
    }
}
