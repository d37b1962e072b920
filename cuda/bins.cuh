
// Bins of integers, to which the threads of a block add at once. src/parallel/histogram/counts.rs launches these.

namespace corpuscle {

template <u32 bytes> INLINE u8* shared_bytes() {
    __shared__ u64 words[bytes / sizeof(u64)];
    return (u8*)words;
}

// Shared memory adds only 32 bits in one instruction. Whoever makes the low half overflow carries to the high one.
INLINE void add_by_halves(u64* total, u64 value) {
    u32* halves = (u32*)total;
    u32 low = u32(value);
    u32 old_low = atomicAdd(halves, low);
    u32 high = u32(value >> 32) + (old_low + low < low);
    if (high != 0) atomicAdd(halves + 1, high);
}

// Adds each scalar of a value to its plane, atomically. They must be integers of 32 or 64 bits.
template <bool is_shared, class T> INLINE void add_to_planes(Planes planes, u64 index, T value) {
    each_scalar(value, [&](auto scalar) {
        if constexpr (sizeof scalar >= 4) {
            word<decltype(scalar)> term = scalar;
            auto* total = plane_of(term, planes.m_base) + index;
            if constexpr (is_shared && sizeof scalar == 8) add_by_halves(total, term);
            else if (term != 0) atomicAdd(total, term);
        }
        planes.m_base += sizeof scalar * planes.m_stride;
    });
}

}
