
// How a `View` arrives in the user's own CUDA C++. docs/kernels.md describes it, so its members are part of the API.
template <int properties = 1> struct View {
    Planes columns[properties];
    u64 len;
    // The library's own kernels keep more here.
    u64 reserved[2];

    // One scalar of a property whose scalars all have the type `T`. Nothing is checked.
    template <class T> INLINE T& at(int property, u64 index, u64 component = 0) const {
        return ((T*)columns[property].m_base)[component * columns[property].m_stride + index];
    }
};
