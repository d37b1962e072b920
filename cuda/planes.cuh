
// Loads and stores of values that are spread over planes, as in src/kernel.
//
// A plane holds one scalar of every row, so the threads of a warp touch adjacent addresses. A column is the planes of
// one property, one after the other. The visits below are inlined and unrolled, so only the loads and stores remain.

template <class T> constexpr bool is_array = false;
template <class T, u64 N> constexpr bool is_array<array<T, N>> = true;
template <class T> constexpr bool is_record = __is_class(T) && !is_array<T>;

// Visits each scalar of a value, in the order of its planes. With `keeps_lists`, it visits a `BoundedList` as one.
template <bool keeps_lists = false, class T, class F> INLINE void each_scalar(T& value, F visit) {
    if constexpr (is_array<T>) {
        if constexpr (!is_same<decltype(value.items), unit>) {
#pragma unroll
            for (u64 k = 0; k < sizeof value.items / sizeof value.items[0]; ++k)
                each_scalar<keeps_lists>(value.items[k], visit);
        }
    } else if constexpr (is_record<T> && !(keeps_lists && corpuscle::is_list<T>)) {
        value.each([&](auto& member) { each_scalar<keeps_lists>(member, visit); });
    } else {
        visit(value);
    }
}

// Visits each member of a struct. A number or an array is one property.
template <class T, class F> INLINE void each_property(T& value, F visit) {
    if constexpr (is_record<T>) value.each(visit);
    else visit(value);
}

// Assigns to a property by its position. The visit is compiled for every property, so it must test the type too.
template <u64 position, class T, class Value> INLINE void set_property(T& row, Value value) {
    u64 column = 0;
    each_property(row, [&](auto& property) {
        if constexpr (is_same<decltype(property), Value&>)
            if (column == position) property = value;
        ++column;
    });
}

// The address of the first plane, and the number of rows that each plane has room for.
//
// In Rust the address is an integer. Here it is a pointer, since the compiler knows that a pointer among a kernel's
// arguments is to global memory. NVRTC 13.0 can loop forever if `__cvta_global_to_generic` says so of an integer.
struct Planes { u8* m_base; u64 m_stride; };

// The plane at an address, with the type of the first argument.
template <class T> INLINE T* plane_of(T&, u8* address) { return (T*)address; }

namespace corpuscle {

// Returns the planes of a value at the front, and moves past them.
template <class T> INLINE Planes take_planes(Planes& planes, T& value) {
    Planes front = planes;
    planes.m_base += plane_bytes(value) * planes.m_stride;
    return front;
}

// The planes of item `k` of an array.
template <class T, u64 N> INLINE Planes planes_of_item(Planes planes, array<T, N>& values, u64 k) {
    return {planes.m_base + k * (plane_bytes(values) / N) * planes.m_stride, planes.m_stride};
}

// The length of a list in its plane. A file or a merge may have set it to anything.
template <class T, u64 N> INLINE u32 stored_length(bounded_list<T, N>&, Planes lengths, u64 index) {
    u32 length = ((u32*)lengths.m_base)[index];
    return length < N ? length : N;
}

template <class T, u64 N> INLINE void load_list(bounded_list<T, N>& list, Planes lengths, Planes items, u64 index);

template <bool streamed, class T, u64 N>
INLINE void store_list(bounded_list<T, N>& list, Planes lengths, Planes items, u64 index, bool holds_list);

}

template <class T> INLINE void load_into(T& value, Planes planes, u64 index) {
    each_scalar<true>(value, [&](auto& part) {
        if constexpr (corpuscle::is_list<decltype(part)>) {
            Planes lengths = corpuscle::take_planes(planes, part.m_len);
            corpuscle::load_list(part, lengths, corpuscle::take_planes(planes, part.m_items), index);
        } else {
            part = plane_of(part, planes.m_base)[index];
            planes.m_base += sizeof part * planes.m_stride;
        }
    });
}

template <class T> INLINE T load_planes(Planes planes, u64 index) {
    T value;
    load_into(value, planes, index);
    return value;
}

// A streamed store tells the cache that the value will not be needed soon.
template <bool streamed = false, class T> INLINE void store_planes(Planes planes, u64 index, T& value) {
    each_scalar<true>(value, [&](auto& part) {
        if constexpr (corpuscle::is_list<decltype(part)>) {
            Planes lengths = corpuscle::take_planes(planes, part.m_len);
            corpuscle::store_list<streamed>(part, lengths, corpuscle::take_planes(planes, part.m_items), index, true);
        } else {
            if constexpr (streamed && sizeof part >= 4) __stcs(plane_of(part, planes.m_base) + index, part);
            else plane_of(part, planes.m_base)[index] = part;
            planes.m_base += sizeof part * planes.m_stride;
        }
    });
}

namespace corpuscle {

// For a list that has its length.
template <class T, u64 N> INLINE void load_items(bounded_list<T, N>& list, Planes items, u64 index) {
    if constexpr (N > 0)
        list.each_position([&](u32 k) { load_into(list.m_items.items[k], planes_of_item(items, list.m_items, k), index); });
}

template <class T, u64 N> INLINE void load_list(bounded_list<T, N>& list, Planes lengths, Planes items, u64 index) {
    list.m_len = stored_length(list, lengths, index);
    load_items(list, items, index);
}

// It clears what the row held beyond the new length. That is every spare item, unless the row `holds_list` already.
template <bool streamed, class T, u64 N>
INLINE void store_list(bounded_list<T, N>& list, Planes lengths, Planes items, u64 index, bool holds_list) {
    u32 old_length = holds_list ? stored_length(list, lengths, index) : N;
    store_planes<streamed>(lengths, index, list.m_len);
    if constexpr (N > 0) {
        auto store_item = [&](u32 k, T& item) { store_planes<streamed>(planes_of_item(items, list.m_items, k), index, item); };
        list.each_position([&](u32 k) { store_item(k, list.m_items.items[k]); });
        T zero{};
#pragma unroll 1
        for (u32 k = list.m_len; k < old_length; ++k) store_item(k, zero);
    }
}

}

// Loads the properties whose bits are in `mask`. The others are zero. A list that is a whole row has two columns.
// With `defers_items`, a property that is a long list gets only its length.
template <class T, u64 mask, bool defers_items = false, class Columns> INLINE T load_row(Columns& columns, u64 index) {
    T row;
    if constexpr (__is_trivially_constructible(T)) {
        row = {};
    } else {
        // There is a list in it, whose spare items `{}` would clear too.
        each_scalar<true>(row, [](auto& part) {
            if constexpr (!corpuscle::is_list<decltype(part)>) part = {};
        });
    }
    if constexpr (corpuscle::is_list<T>) {
        if (mask) corpuscle::load_list(row, at(columns, 0), at(columns, 1), index);
    } else {
        u64 column = 0;
        each_property(row, [&](auto& property) {
            if (mask >> column & 1) {
                if constexpr (defers_items && corpuscle::is_long_list<decltype(property)>)
                    property.m_len = corpuscle::stored_length(property, at(columns, column), index);
                else load_into(property, at(columns, column), index);
            }
            ++column;
        });
    }
    return row;
}

// Stores the properties whose bits are in `mask` and not in `skipped`. `is_update` says that all columns are current in
// that row.
template <u64 mask, bool streamed = false, class T, class Columns>
INLINE void store_row(Columns& columns, u64 index, T& row, bool is_update = false, u64 skipped = 0) {
    if constexpr (corpuscle::is_list<T>) {
        if (mask) corpuscle::store_list<streamed>(row, at(columns, 0), at(columns, 1), index, is_update);
    } else {
        u64 column = 0;
        each_property(row, [&](auto& property) {
            if ((mask & ~skipped) >> column & 1) store_planes<streamed>(at(columns, column), index, property);
            ++column;
        });
    }
}

// The columns of a value whose planes follow one another. `columns` comes as those of a single row at address 0, so
// each address in it is the size of the properties before.
template <class Columns> INLINE Columns split_planes(Planes planes, Columns columns) {
#pragma unroll
    for (u64 k = 0; k < length(columns); ++k)
        at(columns, k) = {planes.m_base + u64(at(columns, k).m_base) * planes.m_stride, planes.m_stride};
    return columns;
}

// Loads 16 bytes with one instruction. Nothing may write them while the kernel runs.
template <bool streamed> INLINE array<u32, 4> load_quad(u8* address, u64 index) {
    uint4 quad;
    const uint4* source = plane_of(quad, address) + index;
    quad = streamed ? __ldcs(source) : __ldg(source);
    return {{quad.x, quad.y, quad.z, quad.w}};
}

// The same for a value of one or more quads.
template <class T> INLINE T load_quads(u8* address, u64 index) {
    constexpr u64 count = sizeof(T) / 16;
    array<u32, 4> quads[count];
    for (u64 k = 0; k < count; k++) quads[k] = load_quad<false>(address, count * index + k);
    T value;
    memcpy(&value, quads, sizeof(T));
    return value;
}

template <bool streamed> INLINE void store_quad(u8* address, u64 index, array<u32, 4> words) {
    uint4 quad = {words.items[0], words.items[1], words.items[2], words.items[3]};
    if constexpr (streamed) __stcs(plane_of(quad, address) + index, quad);
    else plane_of(quad, address)[index] = quad;
}

// Asks for the properties in `mask` to be brought into the L2 cache. `row` serves only to walk over the type.
template <class T, u64 mask, class Columns> INLINE void prefetch_row(Columns& columns, u64 index) {
#ifdef __CUDACC__
    T row;
    u64 column = 0;
    each_property(row, [&](auto& property) {
        if (!(mask >> column++ & 1)) return;
        Planes planes = at(columns, column - 1);
        each_scalar<true>(property, [&](auto& part) {
            // Of a list, only the length is known to be needed.
            u64 bytes = corpuscle::is_list<decltype(part)> ? sizeof(u32) : sizeof part;
            asm volatile("prefetch.L2 [%0];" : : "l"(planes.m_base + index * bytes));
            corpuscle::take_planes(planes, part);
        });
    });
#endif
}
