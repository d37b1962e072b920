
// Rust's `BoundedList`. Only the items below its length have values, so that it costs what it holds.

namespace corpuscle {

template <class T, u64 N> struct bounded_list {
    // It is at most `N`.
    u32 m_len;
    array<T, N> m_items;

    INLINE bounded_list() : m_len(0) {
        // `pick` reads every item of a short array.
        if constexpr (is_short<T, N>) m_items = {};
    }

    INLINE bounded_list(u32 length, array<T, N> items) : m_len(length), m_items(items) {}

    INLINE bounded_list(const bounded_list& other) { *this = other; }

    INLINE bounded_list& operator=(const bounded_list& other) {
        m_len = other.m_len;
        if constexpr (is_short<T, N>) m_items = other.m_items;
        else if constexpr (N > 0) each_position([&](u32 k) { m_items.items[k] = other.m_items.items[k]; });
        return *this;
    }

    // Visits the position of each item. A short list stays in registers, and so needs constants.
    template <class F> INLINE void each_position(F visit) {
        u32 length = m_len;
        if constexpr (is_short<T, N>) {
#pragma unroll
            for (u32 k = 0; k < N; ++k)
                if (k < length) visit(k);
        } else {
#pragma unroll 2
            for (u32 k = 0; k < length; ++k) visit(k);
        }
    }

    // For what needs a fixed number of scalars, such as a shuffle. The spare items become zero first.
    template <class F> INLINE void each(F visit) {
        if constexpr (N > 0) {
#pragma unroll
            for (u32 k = 0; k < N; ++k)
                if (k >= m_len) m_items.items[k] = {};
        }
        visit(m_len);
        visit(m_items);
    }
};

template <class T> constexpr bool is_list = false;
template <class T, u64 N> constexpr bool is_list<bounded_list<T, N>> = true;
template <class T> constexpr bool is_list<T&> = is_list<T>;

template <class T> constexpr bool is_long_list = false;
template <class T, u64 N> constexpr bool is_long_list<bounded_list<T, N>> = N > 0 && !is_short<T, N>;
template <class T> constexpr bool is_long_list<T&> = is_long_list<T>;

// The bytes of one row in all planes together. It folds to a constant.
template <class T> INLINE u64 plane_bytes(T& value);

template <class T, u64 N> INLINE u64 plane_bytes(array<T, N>& values) {
    if constexpr (N > 0) return N * plane_bytes(values.items[0]);
    else return 0;
}

template <class T> INLINE u64 plane_bytes(T& value) {
    if constexpr (is_list<T>) {
        return sizeof value.m_len + plane_bytes(value.m_items);
    } else if constexpr (__is_class(T)) {
        u64 bytes = 0;
        value.each([&](auto& member) { bytes += plane_bytes(member); });
        return bytes;
    } else {
        return sizeof value;
    }
}

}
