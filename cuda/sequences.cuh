// Rust's slices and `Option`, and what patterns and loops need to treat them as they do arrays and structs.

namespace corpuscle {

// Rust's `[T]`: a place, and never a value.
template <class T> struct slice {
    T* items;
    u64 count;
    // It stands where a `ref` has a pointer.
    INLINE slice& operator*() { return *this; }
};

// With the flag this way round, `Some(x)` is made as any tuple struct is: from `{}`, and then its field.
template <class T> struct option { T m_0; bool is_none; };

template <class T> constexpr bool is_reference<slice<T>> = true;
template <class T> constexpr bool is_reference<option<T>> = is_reference<T>;

}

// Rust's `&[T]` and `&mut [T]`. A reference to an array turns into one, as in Rust.
template <class T> struct ref<corpuscle::slice<T>> {
    corpuscle::slice<T> target;
    ref() = default;
    INLINE ref(corpuscle::slice<T>& place) : target(place) {}
    template <u64 N> INLINE ref(array<T, N>& place) : target{(T*)&place, N} {}
    template <class U> INLINE ref(ref<U> outer) : ref(*outer.target) {}
};

template <class T> INLINE ref<corpuscle::slice<T>> borrow(corpuscle::slice<T>& place) { return place; }

template <class T> INLINE u64 length(corpuscle::slice<T>& values) { return values.count; }
template <class T> INLINE u64 length(corpuscle::option<T>& value) { return value.is_none ? 0 : 1; }

template <class T> INLINE T& at(corpuscle::slice<T>& values, u64 index) {
    check_index(index, values.count);
    return values.items[index];
}

template <class T> INLINE T& at(corpuscle::option<T>& value, u64) { return value.m_0; }

// References compare as their targets do.
template <class T> INLINE bool operator==(ref<T> a, ref<T> b) { return *a.target == *b.target; }
template <class T> INLINE bool operator!=(ref<T> a, ref<T> b) { return *a.target != *b.target; }
template <class T> INLINE bool operator<(ref<T> a, ref<T> b) { return *a.target < *b.target; }
template <class T> INLINE bool operator<=(ref<T> a, ref<T> b) { return *a.target <= *b.target; }
template <class T> INLINE bool operator>(ref<T> a, ref<T> b) { return *a.target > *b.target; }
template <class T> INLINE bool operator>=(ref<T> a, ref<T> b) { return *a.target >= *b.target; }

namespace corpuscle {

// ---- Parts of arrays and slices ----

// Rust's `whole[start..end]`.
template <class T> INLINE slice<T> cut(slice<T> whole, u64 start, u64 end) {
    if (end > whole.count) fail("a slice ends at {}, which is out of bounds for length {}", end, whole.count);
    if (start > end) fail("a slice starts at {} but ends at {}", start, end);
    return {whole.items + start, end - start};
}

template <class T, u64 N> INLINE slice<T> cut(array<T, N>& whole, u64 start, u64 end) {
    return cut(slice<T>{(T*)&whole, N}, start, end);
}

// The end of a slice that includes `last`.
INLINE u64 past(u64 last, u64 length) {
    check_index(last, length);
    return last + 1;
}

// ---- Patterns ----

// Whether a `T` is itself a reference of Rust's.
template <class T> constexpr bool is_borrow = false;
template <class T> constexpr bool is_borrow<ref<T>> = true;
template <class T> constexpr bool is_borrow<T&> = is_borrow<T>;
template <class T> constexpr bool is_borrow<T&&> = is_borrow<T>;

template <bool is_borrowed, class T> INLINE decltype(auto) borrow_if(T& place) {
    if constexpr (is_borrowed) return borrow(place);
    else return place;
}

template <class T> INLINE bool has_fields(T&) { return true; }
template <class T> INLINE bool has_fields(option<T>& value) { return !value.is_none; }

// Whether a value matches a const. The pattern `None` comes as an `option<unit>`.
template <class T, class U> INLINE bool operator==(const option<T>& value, const option<U>& pattern) {
    if constexpr (is_same<U, unit>) return value.is_none == pattern.is_none;
    else return value.is_none == pattern.is_none && (value.is_none || value.m_0 == pattern.m_0);
}

// ---- Loops ----

// What a loop over a sequence gets: the item of an array, or a reference to it if the sequence is a reference.
template <class Sequence> INLINE decltype(auto) item(Sequence& sequence, u64 index) {
    return borrow_if<is_borrow<Sequence>>(at(base(sequence), index));
}

template <class Sequence> INLINE auto item_at(ref<Sequence> sequence, u64 index) {
    return item(*sequence.target, index);
}

// The result of a `map` begins empty, and then gets each item.
template <class T, u64 N> INLINE void make_empty(array<T, N>&) {}
template <class T> INLINE void make_empty(option<T>& result) { result = {{}, true}; }
template <class T, u64 N, class U> INLINE void put(array<T, N>& result, u64 index, U& item) {
    at(result, index) = item;
}
template <class T, class U> INLINE void put(option<T>& result, u64, U& item) { result = {item, false}; }

}
