
// A long `BoundedList` of a kernel's element that stays in its planes. A copy would be in local memory, and cost as much
// again to fill and to empty. macros/src/emit_cuda/element.rs says when a list stays.

namespace corpuscle {

// Its methods are the twins of `BoundedList`'s. Each leaves the planes up to date, with zeros for the spare items.
template <class T, u64 N> struct list_in_planes {
    Planes lengths, items;
    u64 row;
    u32 length;

    INLINE u64 len() { return length; }
    INLINE bool is_empty() { return length == 0; }

    INLINE T get(u64 index) {
        check_index(index, length);
        return load_planes<T>(place(index), row);
    }

    INLINE unit set(u64 index, T item) {
        check_index(index, length);
        store_planes(place(index), row, item);
        return {};
    }

    INLINE unit push(T item) {
        if (length == N) fail("a `BoundedList` is full at {} items", N);
        store_planes(place(length), row, item);
        return resize(length + 1);
    }

    INLINE T swap_remove(u64 index) {
        T item = get(index);
        set(index, get(length - 1));
        set(length - 1, {});
        resize(length - 1);
        return item;
    }

    INLINE unit clear() {
#pragma unroll 1
        for (u32 k = 0; k < length; ++k) set(k, {});
        return resize(0);
    }

    INLINE Planes place(u64 index) { return origin_of_item(stored<array<T, N>>{items, row}, index).planes; }

    INLINE unit resize(u32 new_length) {
        length = new_length;
        store_planes(lengths, row, length);
        return {};
    }
};

template <class T, u64 N> INLINE list_in_planes<T, N> open_list(stored<bounded_list<T, N>> list, u32 length) {
    Planes lengths = take_planes(list.planes, length);
    return {lengths, list.planes, list.index, length};
}

// The property that `select` gives, if it is a long list that may stay, and if the launch has told where it is.
template <bool may_stay, class T, class F> INLINE nowhere leave_list_in_planes(ref<T>, F) { return {}; }

template <bool may_stay, class T, class Columns, class F>
INLINE auto leave_list_in_planes(lent_row<T, Columns> row, F select) {
    if constexpr (may_stay && is_long_list<decltype(select(*row.copy))>) {
        *row.written |= 1ull << column_of<T>(select);
        return open_list(origin_of_field(row.origin, select), select(*row.copy).m_len);
    } else {
        return nowhere{};
    }
}

// Calls a method of a list in its planes, or else of the copy.
template <class F, class G> INLINE auto on_list(nowhere, F, G on_copy) { return on_copy(); }

template <class T, u64 N, class F, class G> INLINE auto on_list(list_in_planes<T, N>& list, F in_planes, G) {
    return in_planes(list);
}

}
