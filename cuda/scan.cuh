
// A scan that reads each value once. A block of eight warps takes a tile, and the tiles are the leaves of a tree with
// 32 children to a node. The last tile of a node publishes its total, and a tile adds up the earlier siblings of each
// of its ancestors. So the order of combination does not depend on timing, and no chain of waits is longer than the
// tree is high. Blocks may start in any order, so each takes the next tile when it does. Those that it waits for are
// then running.
//
// The back end defines the names that launch.cuh lists, and these:
//
//   PUT     takes an index, the total of the values before it, and that total with its own value
//   WORDS   the size of a total, in words of 32 bits

#define WARPS 8
// The last warp publishes. Each of the others collects one level of the tree, with a lane for each child of a node.
#define LEVELS (WARPS - 1)
#define PUBLISHING_WARP (WARPS - 1)
#define CHILDREN LANES
#define BITS_PER_LEVEL 5
#define TRIES_PER_FAULT_CHECK 1024

typedef decltype(identity()) Total;

union Words { Total total; u32 words[WORDS]; INLINE Words() {} };
static_assert(sizeof(Total) <= 4 * WORDS);

// A node's slot starts as zeros. Each word of its total arrives in one store with a flag, so no fence is needed.
INLINE void publish(volatile u64* slot, Total total) {
    Words parts;
    parts.total = total;
    for (u32 k = 0; k < WORDS; ++k) slot[k] = 1ull << 32 | parts.words[k];
}

// Waits until a node's total has been published.
INLINE Total await(volatile u64* slot) {
    Words parts;
    for (u32 tries = 1;; ++tries) {
        u64 is_complete = 1;
        for (u32 k = 0; k < WORDS; ++k) {
            u64 flagged_word = slot[k];
            parts.words[k] = u32(flagged_word);
            is_complete &= flagged_word >> 32;
        }
        if (is_complete) return parts.total;
        // A tile that faulted never publishes.
        if (tries % TRIES_PER_FAULT_CHECK == 0 && *(volatile u32*)messages.counts) END_THREAD;
    }
}

// The slots lie level by level, from the tiles up.
INLINE volatile u64* slot_of(u64* slots, u32 level, u32 node) {
    for (u32 below = 0, nodes = gridDim.x; below < level; ++below, nodes = nodes / CHILDREN + 1)
        slots += u64(nodes) * WORDS;
    return slots + u64(node) * WORDS;
}

// Lane 0 gets the total of the earlier siblings of this tile's ancestor on a level.
INLINE Total earlier_siblings(u64* slots, u32 tile, u32 level) {
    u32 node = u64(tile) >> BITS_PER_LEVEL * level;
    u32 lane = threadIdx.x % LANES;
    bool is_earlier = lane < node % CHILDREN;
    return warp_total(is_earlier ? await(slot_of(slots, level, node - node % CHILDREN + lane)) : identity());
}

INLINE Total from_lane(Total value, u32 lane) {
    return shuffled(value, [&](auto scalar) { return __shfl_sync(ALL_LANES, scalar, lane); });
}

// With fewer than four blocks at once, a multiprocessor would idle while they wait for their tiles' numbers.
extern "C" __global__ void __launch_bounds__(WARPS * LANES, 4)
ENTRY(const __grid_constant__ Arguments arguments, u64 count, Planes planes) {
    __shared__ Total warp_totals[WARPS], level_totals[WARPS];
    __shared__ u32 taken_tile;
    if (threadIdx.x == 0) taken_tile = atomicAdd((u32*)planes.m_base, 1u);
    __syncthreads();
    u32 tile = taken_tile;
    u32 lane = threadIdx.x % LANES;
    u32 warp = threadIdx.x / LANES;
    // A warp takes `ITEMS` runs of 32 adjacent indices. This thread has one index in each run.
    u64 first = (u64(tile) * WARPS + warp) * LANES * ITEMS + lane;
    u64* slots = (u64*)planes.m_base + 1;

    // Compute the values, and the total of each warp.
    Total values[ITEMS];
    Total total = identity();
#pragma unroll
    for (u32 k = 0; k < ITEMS; ++k)
        values[k] = first + LANES * k < count ? call_kernel(arguments, first + LANES * k) : identity();
#pragma unroll
    for (u32 k = 0; k < ITEMS; ++k) total = combine(total, values[k]);
    total = warp_total(total);
    if (lane == 0) warp_totals[warp] = total;
    __syncthreads();

    // Publish the tile's total, and that of each ancestor whose last tile this is.
    if (warp == PUBLISHING_WARP) {
        total = warp_totals[0];
        for (u32 other = 1; other < WARPS; ++other) total = combine(total, warp_totals[other]);
        for (u32 level = 0, node = tile;; ++level, node /= CHILDREN) {
            if (lane == 0) publish(slot_of(slots, level, node), total);
            if (node % CHILDREN != CHILDREN - 1) break;
            total = combine(earlier_siblings(slots, tile, level), total);
        }
    }

    // Scan within the warp, which fills the wait for the other tiles.
    Total before = identity();
#pragma unroll
    for (u32 k = 0; k < ITEMS; ++k) {
        for (u32 distance = 1; distance < LANES; distance *= 2) {
            Total below = shuffled(values[k], [&](auto scalar) { return __shfl_up_sync(ALL_LANES, scalar, distance); });
            if (lane >= distance) values[k] = combine(below, values[k]);
        }
        values[k] = combine(before, values[k]);
        before = from_lane(values[k], LANES - 1);
    }

    // Collect the totals of the earlier tiles. The first node of a level has none before it.
    if (warp < LEVELS) {
        u64 ancestor = u64(tile) >> BITS_PER_LEVEL * warp;
        total = ancestor ? earlier_siblings(slots, tile, warp) : identity();
        if (lane == 0) level_totals[warp] = total;
    }
    __syncthreads();

    // Add all that comes before the warp, and hand out the results.
    Total before_warp = identity();
    for (u32 level = LEVELS; level-- > 0;) before_warp = combine(before_warp, level_totals[level]);
    for (u32 other = 0; other < warp; ++other) before_warp = combine(before_warp, warp_totals[other]);
    before = before_warp;
#pragma unroll
    for (u32 k = 0; k < ITEMS; ++k) {
        Total through = combine(before_warp, values[k]);
        // Lane 0 gets the value of the last lane, and keeps it for the next run.
        Total previous = from_lane(through, lane - 1);
        if (first + LANES * k < count)
            PUT(const_cast<Arguments&>(arguments), first + LANES * k, lane ? previous : before, through);
        before = previous;
    }
}
