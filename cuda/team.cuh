
// What the phases of a team rest on. A team is a block, and each of its lanes is a thread. src/kernel/team.rs has the rest.

namespace corpuscle {

// The barrier. A lane that faults ends its thread, which a barrier neither waits for nor counts. The others then end too,
// before they can read what it has not written.
INLINE void meet() {
    if (__syncthreads_count(1) != blockDim.x) END_THREAD;
}

// An array in shared memory. All values of one such type are the same array.
template <class T, u64 length, u32 lanes, u64 site> struct tile {
    static INLINE array<T, length>& storage() {
        __shared__ array<T, length> items;
        return items;
    }
    array<T, length>& m_items = storage();
};

// A lane may still be reading what the phase left here the last time.
template <class T, u64 length, u32 lanes, u64 site> INLINE void make_empty(tile<T, length, lanes, site>&) { meet(); }

template <class T, u64 length, u32 lanes, u64 site, class U>
INLINE void put(tile<T, length, lanes, site>& shared, u64 slot, U& item) {
    shared.m_items.items[slot * lanes + threadIdx.x] = item;
}

}

// The items that this thread computes. The lanes take them in turn.
template <class T, u64 items, u32 lanes, u64 site> INLINE u64 length(corpuscle::tile<T, items, lanes, site>&) {
    return items / lanes + (threadIdx.x < items % lanes);
}
