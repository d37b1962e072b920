
// Values of any type among the threads of a warp. The order of each combination is fixed, so floats repeat.

template <class T, class F> INLINE T shuffled(T value, F shuffle) {
    each_scalar(value, [&](auto& scalar) {
        if constexpr (sizeof scalar < 4) scalar = shuffle(i32(scalar));
        else scalar = shuffle(scalar);
    });
    return value;
}

// Lane 0 gets the result.
template <class T> INLINE T warp_total(T value) {
    for (u32 lanes = 1; lanes < 32; lanes *= 2)
        value = combine(value, shuffled(value, [&](auto scalar) { return __shfl_down_sync(~0u, scalar, lanes); }));
    return value;
}
