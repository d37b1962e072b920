// Indices that are known only at run time, and may differ among the threads of a warp.

namespace corpuscle {

// Registers have no addresses, so one such index would move a whole array to local memory. A short one stays in
// registers if each of its items is tested in turn.
template <class T, u64 N> constexpr bool is_short = N > 0 && N <= 8 && sizeof(T) * N <= 96;

// The same place. A kernel's arguments are in constant memory, which serves one address of a warp at a time. Through an
// address that the compiler cannot follow, they come through the cache as any other data.
template <class T> INLINE T& spread(T& place) {
    T* address = &place;
#ifdef __CUDACC__
    if constexpr (sizeof(T) > 96)
        if (__isGridConstant(address)) asm("" : "+l"(address));
#endif
    return *address;
}

// An item: a copy if the array is short, and else the place.
template <class T, u64 N> INLINE decltype(auto) pick(array<T, N>& values, u64 index) {
    if constexpr (is_short<T, N>) {
        check_index(index, N);
        T item = values.items[0];
#pragma unroll
        for (u64 k = 1; k < N; ++k) {
            T other = values.items[k];
            if (k == index) item = other;
        }
        return item;
    } else {
        return at(spread(values), index);
    }
}

template <class T> INLINE T& pick(slice<T>& values, u64 index) { return at(values, index); }
template <class Vector> INLINE decltype(auto) pick(Vector& vector, u64 index) { return pick(vector.m_0, index); }

// Stores what `pick` has returned, if that was a copy.
template <class T, u64 N> INLINE void put_back(array<T, N>& values, u64 index, T& item) {
    if constexpr (is_short<T, N>) {
#pragma unroll
        for (u64 k = 0; k < N; ++k) {
            T kept = values.items[k];
            if (k == index) kept = item;
            values.items[k] = kept;
        }
    }
}

template <class T> INLINE void put_back(slice<T>&, u64, T&) {}
template <class Vector, class T> INLINE void put_back(Vector& vector, u64 index, T& item) { put_back(vector.m_0, index, item); }

}
