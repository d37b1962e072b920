// Lets a host compiler build the C++ that is emitted for a GPU.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <math.h>

#define __device__
#define __forceinline__ inline
// It stands in `fail_with`, where `text` is the format of the fault's message.
#define END_THREAD { fprintf(stderr, "%.*s\n", int(text.length), text.start); exit(1); }

struct uint4 { unsigned x, y, z, w; };
template <class T> T __ldg(const T* at) { return *at; }
template <class T> T __ldcs(const T* at) { return *at; }
template <class T> void __stcs(T* at, T value) { *at = value; }
inline unsigned atomicCAS(unsigned*, unsigned, unsigned) { return 1; }
inline unsigned atomicAdd(unsigned*, unsigned) { return ~0u; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (unsigned __int128)a * b >> 64; }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline int __clzll(long long bits) { return bits ? __builtin_clzll(bits) : 64; }
inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
