
// A corpuscle `View` of this many properties, for the user's own kernels.
template <int properties = 1> struct View {
    Planes columns[properties];
    u64 len, reserved[2];

    // Of a property whose scalars all have the type `T`. Nothing is checked.
    template <class T> INLINE T& at(int property, u64 index, u64 component = 0) const {
        return ((T*)columns[property].m_base)[component * columns[property].m_stride + index];
    }
};
