
// Values of any type among the threads of a warp. The order of each combination is fixed, so floats repeat.

// Constants are macros, since NVRTC would give a `constexpr` at this level a place in global memory.
#define LANES 32
#define ALL_LANES ~0u

// Applies one of CUDA's shuffles to each scalar of a value. They take nothing smaller than 32 bits.
template <class T, class F> INLINE T shuffled(T value, F shuffle) {
    each_scalar(value, [&](auto& scalar) {
        if constexpr (sizeof scalar < 4) scalar = shuffle(i32(scalar));
        else scalar = shuffle(scalar);
    });
    return value;
}

// Combines the values of all lanes as a binary tree. Lane 0 gets the result.
template <class T> INLINE T warp_total(T value) {
    for (u32 distance = 1; distance < LANES; distance *= 2) {
        T above = shuffled(value, [&](auto scalar) { return __shfl_down_sync(ALL_LANES, scalar, distance); });
        value = combine(value, above);
    }
    return value;
}
