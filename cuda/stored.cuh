
// Values that are still in their planes, so that an index at run time costs one load. macros/src/emit_cuda/origin.rs
// and element.rs explain their use.

namespace corpuscle {

// The origin of any other value.
struct nowhere {};

// A row of a view, with a column for each property.
template <class T, class Columns> struct stored_row { Columns columns; u64 index; };

// A part of one property.
template <class T> struct stored { Planes planes; u64 index; };

// A small value is in registers, where an index costs less than a load.
template <class T> constexpr bool is_worth_leaving = sizeof(T) > 32 && !is_list<T>;
template <class T, u64 N> constexpr bool is_worth_leaving<array<T, N>> = N > 0 && (sizeof(T) * N > 32 || !is_short<T, N>);

template <class T, class Columns> INLINE auto leave_row(Columns& columns, u64 index) {
    if constexpr (!is_worth_leaving<T>) return load_row<T, ~0ull>(columns, index);
    else if constexpr (is_array<T>) return stored<T>{at(columns, 0), index};
    else return stored_row<T, Columns>{columns, index};
}

// The value and the origin of what a call has returned.
template <class T> INLINE T& value_of(T& value) { return value; }
template <class T> INLINE T value_of(stored<T>& part) { return load_planes<T>(part.planes, part.index); }
template <class T, class Columns> INLINE T value_of(stored_row<T, Columns>& row) {
    return load_row<T, ~0ull>(row.columns, row.index);
}

template <class T> INLINE nowhere origin_of(T&) { return {}; }
template <class T> INLINE stored<T> origin_of(stored<T>& part) { return part; }
template <class T, class Columns> INLINE stored_row<T, Columns> origin_of(stored_row<T, Columns>& row) { return row; }

// `select` gives the field of a struct. `whole` serves only to walk over the type, and the walk folds to constants.
template <class F> INLINE nowhere origin_of_field(nowhere, F) { return {}; }

template <class T, class F> INLINE auto origin_of_field(stored<T> part, F select) {
    T whole;
    stored<read<decltype(select(whole)), false>> field{{}, part.index};
    whole.each([&](auto& member) {
        Planes planes = take_planes(part.planes, member);
        if ((void*)&member == (void*)&select(whole)) field.planes = planes;
    });
    return field;
}

template <class T, class F> INLINE u64 column_of(F select) {
    T whole;
    u64 column = 0, found = 0;
    whole.each([&](auto& member) {
        if ((void*)&member == (void*)&select(whole)) found = column;
        ++column;
    });
    return found;
}

template <class T, class Columns, class F> INLINE auto origin_of_field(stored_row<T, Columns> row, F select) {
    return stored<read<decltype(select(*(T*)nullptr)), false>>{at(row.columns, column_of<T>(select)), row.index};
}

// The index has been checked against the value.
INLINE nowhere origin_of_item(nowhere, u64) { return {}; }

template <class T, u64 N> INLINE stored<T> origin_of_item(stored<array<T, N>> values, u64 k) {
    T item;
    return {{values.planes.m_base + k * plane_bytes(item) * values.planes.m_stride, values.planes.m_stride}, values.index};
}

// An index into a `VecN` or a `MatN` is one into its only field.
template <class Origin> INLINE auto origin_of_item(Origin vector, u64 k) {
    return origin_of_item(origin_of_field(vector, [](auto& whole) -> auto& { return whole.m_0; }), k);
}

// The value in a place, from its origin if it has one and a copy will do.
template <bool may_be_copy, class Origin, class T> INLINE decltype(auto) reload(Origin origin, T& place) {
    if constexpr (may_be_copy && !is_same<Origin, nowhere>) return value_of(origin);
    else return (place);
}

// Stores a value at its origin. Returns whether it has one.
template <class T> INLINE bool store_at(nowhere, T&) { return false; }

template <class T> INLINE bool store_at(stored<T> part, T& value) {
    store_planes(part.planes, part.index, value);
    return true;
}

// ---- The element of a kernel ----

// The copy that a launch has loaded. The kernel sets the bits of the properties that it writes in their planes, and the
// launch does not store those.
template <class T, class Columns> struct lent_row {
    T* copy;
    stored_row<T, Columns> origin;
    u64* written;

    // This happens once in each call. Only now is it known which long lists need their items.
    INLINE operator ref<T>() const {
        u64 column = 0;
        if constexpr (!is_list<T>) {
            each_property(*copy, [&](auto& property) {
                if constexpr (is_long_list<decltype(property)>) {
                    Columns columns = origin.columns;
                    Planes planes = at(columns, column);
                    take_planes(planes, property.m_len);
                    if (!(*written >> column & 1)) load_items(property, planes, origin.index);
                }
                ++column;
            });
        }
        return borrow(*copy);
    }
};

template <class Rows, class T> INLINE auto lend_row(ref<Rows> rows, u64 index, ref<T> copy, ref<u64> written) {
    return lent_row<T, decltype(rows.target->m_columns)>{copy.target, {rows.target->m_columns, index}, written.target};
}

template <class T> INLINE ref<T> without_origin(ref<T> element) { return element; }
template <class T, class Columns> INLINE ref<T> without_origin(lent_row<T, Columns> element) { return element; }

// The origin of an element, or of the property that `select` gives. Not every launch tells it.
template <bool may_stay, bool is_written, class T, class... F> INLINE nowhere leave_in_planes(ref<T>, F...) { return {}; }

template <bool may_stay, bool is_written, class T, class Columns> INLINE auto leave_in_planes(lent_row<T, Columns> row) {
    if constexpr (may_stay && is_worth_leaving<T>) {
        if (is_written) *row.written = ~0ull;
        return leave_row<T>(row.origin.columns, row.origin.index);
    } else {
        return nowhere{};
    }
}

template <bool may_stay, bool is_written, class T, class Columns, class F>
INLINE auto leave_in_planes(lent_row<T, Columns> row, F select) {
    if constexpr (may_stay && is_worth_leaving<read<decltype(select(*row.copy)), false>>) {
        if (is_written) *row.written |= 1ull << column_of<T>(select);
        return origin_of_field(row.origin, select);
    } else {
        return nowhere{};
    }
}

}
