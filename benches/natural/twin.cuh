// What every twin starts with. A twin has one thread for each element, or for each point of a periodic cube of side n.

#define THREAD(count) u64 i = u64(blockIdx.x) * blockDim.x + threadIdx.x; if (i >= (count)) return

struct Place {
    int n, x, y, z;
    __device__ Place(u32 i, int n) : n(n), x(i % n), y(i / n % n), z(i / n / n) {}
    __device__ int wrap(int k) const { return k < 0 ? k + n : k >= n ? k - n : k; }

    // The number of the point at an offset.
    __device__ u32 operator()(int dx, int dy, int dz = 0) const {
        return (dx ? wrap(x + dx) : x) + n * ((dy ? wrap(y + dy) : y) + n * (dz ? wrap(z + dz) : z));
    }

    __device__ u32 along(int axis, int steps) const {
        return (*this)(axis == 0 ? steps : 0, axis == 1 ? steps : 0, axis == 2 ? steps : 0);
    }
};

#define UNROLL _Pragma("unroll")
