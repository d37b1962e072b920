// What translated Rust needs of C++. Each operation means what it does in src/kernel and src/math.
//
// The files of `PRELUDE` begin every program, also a user's own CUDA C++, so a new name in them can clash
// with one of theirs. NVRTC has no standard headers. The tests compile them for the host too, without `__CUDACC__`.

#define INLINE __device__ __forceinline__
#ifdef __CUDACC__
#define END_THREAD { asm volatile("exit;"); __builtin_unreachable(); }
#endif

// ---- Types ----

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef float f32;
typedef double f64;

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_float = is_same<T, f32> || is_same<T, f64>;
template <class T> constexpr bool is_signed = T(-1) < T(0);
template <class T> constexpr T highest = is_signed<T> ? T(~0ull >> (65 - 8 * sizeof(T))) : T(~0ull);
template <class T> constexpr T lowest = is_signed<T> ? T(-highest<T> - 1) : T(0);

// Integers are computed in `word<T>`. Unsigned arithmetic wraps, and C++ promotes neither width to a signed type.
template <bool is_wide> struct Word { typedef u32 type; };
template <> struct Word<true> { typedef u64 type; };
template <class T> using word = typename Word<sizeof(T) == 8>::type;

template <class To, class From> INLINE To same_bits(From value) {
    To result;
    memcpy(&result, &value, sizeof result);
    return result;
}

// Rust's `()`. Like every struct that the library defines, it has `each`, which visits its members in order.
struct unit { template <class F> INLINE void each(F) {} };

// Rust's `[T; N]`. A bare C array could be neither copied nor empty.
template <class T, u64 N> struct array { T items[N]; };
template <class T> struct array<T, 0> { unit items; };

// ---- Faults and printed lines ----
//
// A kernel writes a format and the bits of its values to host memory, and the host makes the text. These structs must
// match those in src/backend/cuda.

struct Text { const char* start; u64 length; };

// The kind of a number, where 0 is unsigned, and its bits.
typedef array<u64, 2> Shown;

// One message. `kernel` tells which kernel wrote it, and is 0 until it is written.
struct Record { u64 kernel, text, length, values[8][2]; };

struct Messages {
    // Whether there has been a fault, and then the number of lines printed.
    u32* counts;
    // The first fault, and then the lines.
    volatile Record* records;
    // The number of lines that there is room for.
    u64 lines;
    u64 kernel;
};

// The host fills this in when it loads the kernel.
__device__ Messages messages;

template <u64 N> INLINE void write_record(u64 slot, Text text, array<Shown, N> values) {
    volatile Record& record = messages.records[slot];
    record.text = (u64)text.start;
    record.length = text.length;
    if constexpr (N > 0)
        for (u64 k = 0; k < 2 * N; ++k) record.values[k / 2][k % 2] = values.items[k / 2].items[k % 2];
    record.kernel = messages.kernel;
}

template <u64 N> INLINE void fail_with(Text text, array<Shown, N> values) {
    bool is_first_fault = atomicCAS(messages.counts, 0u, 1u) == 0;
    if (is_first_fault) write_record(0, text, values);
    // Unlike a trap, this leaves the context usable.
    END_THREAD;
}

// A fault whose format is a string literal, with up to two unsigned values.
template <u64 length> INLINE void fail(const char (&text)[length], u64 first = 0, u64 second = 0) {
    fail_with<2>({text, length - 1}, {{{{0, first}}, {{0, second}}}});
}

template <u64 N> INLINE void print_line(Text text, array<Shown, N> values) {
    u64 line = atomicAdd(messages.counts + 1, 1u);
    if (line < messages.lines) write_record(1 + line, text, values);
}

// ---- References ----

// Rust's `&T` and `&mut T`. Unlike a reference of C++, it is a value that `auto` copies and that can be assigned to.
template <class T> struct ref {
    T* target;
    ref() = default;
    INLINE ref(T& place) : target(&place) {}
    // Rust turns `&&T` into `&T` where a call needs that.
    template <class U> INLINE ref(ref<ref<U>> outer) : ref(*outer.target) {}
};

// Rust's `&place`. It avoids the constructors, which would not add a level to a place that is itself a reference.
template <class T> INLINE ref<T> borrow(T& place) {
    ref<T> result;
    result.target = &place;
    return result;
}

// What a field access, an index or a method call sees: the value behind any number of references.
template <class T> INLINE T& base(T& place) { return place; }
template <class T> INLINE auto& base(ref<T>& reference) { return base(*reference.target); }

// A struct or an array is read where it is if nothing can change it meanwhile. A copy that is indexed at run time would
// be made in local memory, which is slow.
namespace corpuscle {

// It follows a loop, and makes the threads of a warp meet again there. If a loop leads straight to the next round of an
// outer one, NVRTC 13.0 lets those with different counts run apart to the end of both, at several times the cost.
INLINE void rejoin() { asm volatile(""); }

// Whether a place that is reached from a `T` may lie outside it, where others can change it.
template <class T> constexpr bool is_reference = false;
template <class T> constexpr bool is_reference<ref<T>> = true;
template <class T> constexpr bool is_reference<T&> = is_reference<T>;
template <class T> constexpr bool is_reference<T&&> = is_reference<T>;

template <class T, bool is_in_place> struct Read { typedef T type; };
template <class T> struct Read<T, true> { typedef T& type; };
template <class T, bool is_steady> struct Choose : Read<T, is_steady && __is_class(T) && !is_reference<T>> {};
template <class T, bool is_steady> struct Choose<T&, is_steady> : Choose<T, is_steady> {};
template <class T, bool is_steady> struct Choose<T&&, is_steady> : Choose<T, is_steady> {};

// The type of a variable that holds what is read from a place of type `T`.
template <class T, bool is_steady> using read = typename Choose<T, is_steady>::type;

}

// ---- Arrays and loops ----

INLINE void check_index(u64 index, u64 length) {
    if (index >= length) fail("index {} is out of bounds for length {}", index, length);
}

template <class T, u64 N> INLINE T& at(array<T, N>& values, u64 index) {
    check_index(index, N);
    // An empty array has faulted by now, but C++ needs something to return.
    if constexpr (N == 0) return *(T*)&values;
    else return values.items[index];
}

template <class T, u64 N> INLINE u64 length(array<T, N>&) { return N; }

// Rust's `[value; N]`.
template <class Array, class T> INLINE Array repeat(T value) {
    Array result;
    // A longer array is not in registers anyway.
#pragma unroll (sizeof(Array) <= 128 * sizeof(T) ? int(sizeof(Array) / sizeof(T)) : 4)
    for (u64 k = 0; k < length(result); ++k) at(result, k) = value;
    return result;
}

INLINE u64 checked_step(u64 step) {
    if (step == 0) fail("the step of a loop is zero");
    return step;
}

// ---- Casts and operators ----

#ifdef __CUDACC__
namespace corpuscle {
INLINE i32 toward_zero(i32, f32 value) { return __float2int_rz(value); }
INLINE u32 toward_zero(u32, f32 value) { return __float2uint_rz(value); }
INLINE i64 toward_zero(i64, f32 value) { return __float2ll_rz(value); }
INLINE u64 toward_zero(u64, f32 value) { return __float2ull_rz(value); }
INLINE i32 toward_zero(i32, f64 value) { return __double2int_rz(value); }
INLINE u32 toward_zero(u32, f64 value) { return __double2uint_rz(value); }
INLINE i64 toward_zero(i64, f64 value) { return __double2ll_rz(value); }
INLINE u64 toward_zero(u64, f64 value) { return __double2ull_rz(value); }
}
#endif

// Rust's `as`. From a float to an integer it saturates, and NaN gives zero.
template <class To, class From> INLINE To cast(From value) {
    if constexpr (is_float<From> && !is_float<To>) {
#ifdef __CUDACC__
        // These saturate as Rust does, without a branch.
        if constexpr (sizeof(To) >= 4) return value != value ? 0 : corpuscle::toward_zero(To(), value);
#endif
        if (value != value) return 0;
        if (value <= From(lowest<To>)) return lowest<To>;
        if (value >= From(highest<To>)) return highest<To>;
    }
    return To(value);
}

template <class T> INLINE T divisor(T value) {
    if (value == 0) fail("division by zero");
    return value;
}

// The operators have the names of their traits in `std::ops`. Integers wrap.

template <class T> INLINE T Add(T a, T b) {
    if constexpr (is_float<T>) return a + b;
    else return T(word<T>(a) + word<T>(b));
}

template <class T> INLINE T Sub(T a, T b) {
    if constexpr (is_float<T>) return a - b;
    else return T(word<T>(a) - word<T>(b));
}

template <class T> INLINE T Mul(T a, T b) {
    if constexpr (is_float<T>) return a * b;
    else return T(word<T>(a) * word<T>(b));
}

template <class T> INLINE T Neg(T a) {
    if constexpr (is_float<T>) return -a;
    else return T(-word<T>(a));
}

// Division by -1 is a case of its own, since for the lowest integer it overflows, which C++ leaves undefined.
template <class T> INLINE T Div(T a, T b) {
    if constexpr (is_float<T>) return a / b;
    else return is_signed<T> && b == T(-1) ? Neg(a) : T(a / divisor(b));
}

template <class T> INLINE T Rem(T a, T b) {
    if constexpr (is_float<T>) return fmod(a, b);
    else return is_signed<T> && b == T(-1) ? T(0) : T(a % divisor(b));
}

template <class T> INLINE T Not(T a) {
    if constexpr (is_same<T, bool>) return !a;
    else return T(~a);
}

template <class T> INLINE T BitAnd(T a, T b) { return T(a & b); }
template <class T> INLINE T BitOr(T a, T b) { return T(a | b); }
template <class T> INLINE T BitXor(T a, T b) { return T(a ^ b); }

// A shift counts modulo the type's width, as Rust's `wrapping_shl` and `wrapping_shr` do.
template <class T, class By> INLINE T Shl(T a, By by) { return T(word<T>(a) << (u32(by) & (8 * sizeof(T) - 1))); }
template <class T, class By> INLINE T Shr(T a, By by) { return T(a >> (u32(by) & (8 * sizeof(T) - 1))); }
