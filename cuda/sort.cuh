
// One pass of the radix sort of src/parallel/sort.rs. A block takes a chunk of keys, and has a thread for each digit.

namespace corpuscle {

#define DIGIT_BITS 8
#define DIGITS (1 << DIGIT_BITS)

INLINE u32 digit_of(u64 key, u32 shift) { return u32(key >> shift) % DIGITS; }

// Returns how many of the `count` keys have this thread's digit.
template <u32 chunk_len> INLINE u32 count_digits(const u64* keys, u32 count, u32 shift) {
    constexpr u32 per_thread = chunk_len / DIGITS;
    __shared__ u32 found[DIGITS];
    found[threadIdx.x] = 0;
    u64 own_keys[per_thread];
#pragma unroll
    for (u32 k = 0; k < per_thread; ++k)
        if (k * DIGITS + threadIdx.x < count) own_keys[k] = keys[k * DIGITS + threadIdx.x];
    __syncthreads();
#pragma unroll
    for (u32 k = 0; k < per_thread; ++k)
        if (k * DIGITS + threadIdx.x < count) atomicAdd(found + digit_of(own_keys[k], shift), 1u);
    __syncthreads();
    return found[threadIdx.x];
}

// The lanes of this warp that have the same digit. `__match_any_sync` is slower where most differ.
INLINE u32 lanes_with(u32 digit) {
    u32 peers = ALL_LANES;
#pragma unroll
    for (u32 bit = 0; bit < DIGIT_BITS; ++bit) {
        bool is_set = digit & 1 << bit;
        u32 with_bit = __ballot_sync(ALL_LANES, is_set);
        peers &= is_set ? with_bit : ~with_bit;
    }
    return peers;
}

// The sum of the values of the threads before this one. It has a barrier.
INLINE u32 sum_before(u32 value) {
    __shared__ u32 warp_sums[DIGITS / LANES];
    u32 through = value;
#pragma unroll
    for (u32 distance = 1; distance < LANES; distance *= 2) {
        u32 below = __shfl_up_sync(ALL_LANES, through, distance);
        if (threadIdx.x % LANES >= distance) through += below;
    }
    if (threadIdx.x % LANES == LANES - 1) warp_sums[threadIdx.x / LANES] = through;
    __syncthreads();
#pragma unroll
    for (u32 warp = 0; warp < DIGITS / LANES; ++warp)
        if (warp < threadIdx.x / LANES) through += warp_sums[warp];
    return through - value;
}

// Moves `count` keys and their rows. Those with this thread's digit go to `start` and on, in their order.
//
// The block first sorts its chunk by the digit in shared memory, so that neighbouring threads write neighbouring places.
template <u32 chunk_len>
INLINE void place_by_digit(const u64* keys, const u32* rows, u32 count, u32 shift, u32 start, u64* to_keys, u32* to_rows) {
    constexpr u32 per_thread = chunk_len / DIGITS;
    constexpr u32 warps = DIGITS / LANES;
    __shared__ union { u64 keys[chunk_len]; u32 rows[chunk_len]; } sorted;
    // How many keys of each digit a warp has, and later where in `sorted` they begin.
    __shared__ u32 of_warp[warps][DIGITS];
    // What to add to a place in `sorted` to get that in the result.
    __shared__ u32 offsets[DIGITS];
    u32 lane = threadIdx.x % LANES;
    u32 warp = threadIdx.x / LANES;
    // A warp takes adjacent runs of 32 keys. This thread has one key in each run.
    u32 first = warp * LANES * per_thread + lane;

    // The keys that fill up the last chunk come last in any order.
    u64 own_keys[per_thread];
#pragma unroll
    for (u32 k = 0; k < per_thread; ++k) own_keys[k] = first + k * LANES < count ? keys[first + k * LANES] : ~0ull;
#pragma unroll
    for (u32 k = 0; k < DIGITS / LANES; ++k) of_warp[warp][k * LANES + lane] = 0;
    __syncwarp();

    // Rank each key among those of its warp with the same digit.
    u32 ranks[per_thread];
#pragma unroll
    for (u32 k = 0; k < per_thread; ++k) {
        u32 digit = digit_of(own_keys[k], shift);
        u32 peers = lanes_with(digit);
        ranks[k] = of_warp[warp][digit] + __popc(peers & ((1u << lane) - 1));
        __syncwarp();
        bool is_last_peer = peers >> lane == 1;
        if (is_last_peer) of_warp[warp][digit] = ranks[k] + 1;
        __syncwarp();
    }
    __syncthreads();

    // Lay out the chunk by digit, and each digit by warp.
    u32 with_digit = 0;
#pragma unroll
    for (u32 other = 0; other < warps; ++other) with_digit += of_warp[other][threadIdx.x];
    u32 next = sum_before(with_digit);
    offsets[threadIdx.x] = start - next;
#pragma unroll
    for (u32 other = 0; other < warps; ++other) {
        u32 in_warp = of_warp[other][threadIdx.x];
        of_warp[other][threadIdx.x] = next;
        next += in_warp;
    }
    __syncthreads();

    // Move the keys.
#pragma unroll
    for (u32 k = 0; k < per_thread; ++k) {
        ranks[k] += of_warp[warp][digit_of(own_keys[k], shift)];
        sorted.keys[ranks[k]] = own_keys[k];
    }
    u32 own_rows[per_thread];
#pragma unroll
    for (u32 k = 0; k < per_thread; ++k) own_rows[k] = first + k * LANES < count ? rows[first + k * LANES] : 0;
    __syncthreads();
    u32 targets[per_thread];
#pragma unroll
    for (u32 k = 0; k < per_thread; ++k) {
        u32 place = k * DIGITS + threadIdx.x;
        u64 key = sorted.keys[place];
        targets[k] = offsets[digit_of(key, shift)] + place;
        if (place < count) to_keys[targets[k]] = key;
    }
    __syncthreads();

    // Move the rows the same way.
#pragma unroll
    for (u32 k = 0; k < per_thread; ++k) sorted.rows[ranks[k]] = own_rows[k];
    __syncthreads();
#pragma unroll
    for (u32 k = 0; k < per_thread; ++k)
        if (k * DIGITS + threadIdx.x < count) to_rows[targets[k]] = sorted.rows[k * DIGITS + threadIdx.x];
}

}
