
// Loads and stores of values that are spread over planes, as in kernel/aggregate.rs.

template <class T> constexpr bool is_array = false;
template <class T, u64 N> constexpr bool is_array<array<T, N>> = true;
template <class T> constexpr bool is_record = __is_class(T) && !is_array<T>;

// Visits each scalar of a value, in the order of its planes.
template <class T, class F> INLINE void each_scalar(T& value, F visit) {
    if constexpr (is_record<T>) value.each([&](auto& member) { each_scalar(member, visit); });
    else visit(value);
}

template <class T, u64 N, class F> INLINE void each_scalar(array<T, N>& values, F visit) {
    if constexpr (N > 0) {
#pragma unroll
        for (u64 k = 0; k < N; ++k) each_scalar(values.items[k], visit);
    }
}

template <class T, class F> INLINE void each_property(T& value, F visit) {
    if constexpr (is_record<T>) value.each(visit);
    else visit(value);
}

template <u64 position, class T, class Value> INLINE void set_property(T& row, Value value) {
    u64 k = 0;
    each_property(row, [&](auto& property) {
        if constexpr (is_same<decltype(property), Value&>)
            if (k == position) property = value;
        ++k;
    });
}

// The compiler knows that a pointer among a kernel's arguments is to global memory. It does not know that of an
// integer, and NVRTC 13.0 can loop forever when told so with `__cvta_global_to_generic`.
struct Planes { u8* m_base; u64 m_stride; };

template <class T> INLINE T* plane_of(T&, u8* address) { return (T*)address; }

template <class T> INLINE T load_planes(Planes planes, u64 index) {
    T value;
    each_scalar(value, [&](auto& scalar) {
        scalar = plane_of(scalar, planes.m_base)[index];
        planes.m_base += sizeof scalar * planes.m_stride;
    });
    return value;
}

template <bool streamed = false, class T> INLINE void store_planes(Planes planes, u64 index, T& value) {
    each_scalar(value, [&](auto& scalar) {
        if constexpr (streamed && sizeof scalar >= 4) __stcs(plane_of(scalar, planes.m_base) + index, scalar);
        else plane_of(scalar, planes.m_base)[index] = scalar;
        planes.m_base += sizeof scalar * planes.m_stride;
    });
}

template <class T> INLINE void load_into(T& value, Planes planes, u64 index) {
    value = load_planes<T>(planes, index);
}

template <class T, u64 mask, class Columns> INLINE T load_row(Columns& columns, u64 index) {
    T row{};
    u64 k = 0;
    each_property(row, [&](auto& property) {
        if (mask >> k & 1) load_into(property, at(columns, k), index);
        ++k;
    });
    return row;
}

template <u64 mask, bool streamed = false, class T, class Columns>
INLINE void store_row(Columns& columns, u64 index, T& row) {
    u64 k = 0;
    each_property(row, [&](auto& property) {
        if (mask >> k & 1) store_planes<streamed>(at(columns, k), index, property);
        ++k;
    });
}

// `columns` comes as those of one row at address 0.
template <class Columns> INLINE Columns split_planes(Planes planes, Columns columns) {
#pragma unroll
    for (u64 k = 0; k < length(columns); ++k)
        at(columns, k) = {planes.m_base + u64(at(columns, k).m_base) * planes.m_stride, planes.m_stride};
    return columns;
}

template <bool streamed> INLINE array<u32, 4> load_quad(u8* address, u64 index) {
    uint4 quad;
    const uint4* source = plane_of(quad, address) + index;
    quad = streamed ? __ldcs(source) : __ldg(source);
    return {{quad.x, quad.y, quad.z, quad.w}};
}

INLINE void store_quad(u8* address, u64 index, array<u32, 4> words) {
    uint4 quad = {words.items[0], words.items[1], words.items[2], words.items[3]};
    plane_of(quad, address)[index] = quad;
}

template <class T, class Columns> INLINE void prefetch_row(Columns& columns, u64 index) {
#ifdef __CUDACC__
    T row;
    u64 k = 0;
    each_property(row, [&](auto& property) {
        Planes planes = at(columns, k++);
        each_scalar(property, [&](auto& scalar) {
            asm volatile("prefetch.L2 [%0];" : : "l"(plane_of(scalar, planes.m_base) + index));
            planes.m_base += sizeof scalar * planes.m_stride;
        });
    });
#endif
}
