//! Unchecked access to device memory, for the library's own kernels.
//!
//! Every `unsafe fn` here asks the same: the memory is alive on the device that runs the kernel, the index is inside
//! it, and no other call of the launch writes what this one touches (atomics apart).

#![allow(unsafe_code, clippy::missing_safety_doc)]

use super::aggregate::{Aggregate, Planes};
use super::masks::StaticMask;
use super::task::{self, Turn};
use corpuscle_macros::{Data, helper};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

/// One column of `T`, without its length.
#[derive(Data)]
pub struct Raw<T: 'static> {
    pub(crate) planes: Planes,
    of: PhantomData<fn() -> T>,
}

impl<T> Clone for Raw<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Raw<T> {}

impl<T> Raw<T> {
    pub(crate) const fn new(planes: Planes) -> Self {
        Self { planes, of: PhantomData }
    }

    /// Stands for a column that a launch does not have.
    pub(crate) const fn null() -> Self {
        Self::new(Planes::at(0, 0))
    }
}

#[helper]
impl<T: Aggregate> Raw<T> {
    #[unsafe_cuda("return !self.m_planes.m_base;")]
    pub(crate) fn is_null(self) -> bool {
        self.planes.pointer::<u8>(0).is_null()
    }

    /// The column whose planes start at this address, and lie `stride` rows apart.
    #[unsafe_cuda("return {{(u8*)address, stride}};")]
    pub(crate) fn at(address: usize, stride: usize) -> Self {
        Self::new(Planes::at(address, stride))
    }

    /// The same memory, `bytes` further on, as another type.
    #[unsafe_cuda("return {{self.m_planes.m_base + bytes, self.m_planes.m_stride}};")]
    pub(crate) fn cast<U: Aggregate>(self, bytes: usize) -> Raw<U> {
        Raw::new(self.planes.shifted(bytes))
    }

    /// One plane of a column whose scalars all have the type `T`.
    #[unsafe_cuda(
        "return {{self.m_planes.m_base + plane * $1 * self.m_planes.m_stride, self.m_planes.m_stride}};",
        T::BYTES
    )]
    pub(crate) fn plane(self, plane: usize) -> Self {
        self.cast(plane * T::BYTES * self.planes.stride)
    }

    #[unsafe_cuda("return load_planes<$0>(self.m_planes, index);")]
    pub(crate) unsafe fn get(self, index: usize) -> T {
        self.planes.load(index)
    }

    #[unsafe_cuda("store_planes(self.m_planes, index, value);")]
    pub(crate) unsafe fn set(self, index: usize, value: T) {
        self.planes.store(index, &value);
    }
}

/// Lets a helper choose the form of a computation that suits the processor.
#[helper]
#[unsafe_cuda("return true;")]
pub(crate) fn is_on_gpu() -> bool {
    false
}

/// Keeps a GPU's compiler from putting off each load of a row until its use, where a thread would wait for one after the
/// other. It applies to a kernel that changes what it reads, since that can seldom do without a load.
#[helper]
#[unsafe_cuda("if ($1) asm volatile(\"\" : : : \"memory\");", (M::bits() & M::writable()))]
pub(crate) fn start_loads_now<M: StaticMask>() {}

/// The bytes that a CPU's cache loads at once.
pub(crate) const CACHE_LINE: usize = 64;

/// Has a CPU start to load some lines into its cache. The address may be any.
#[inline(always)]
#[allow(unused_variables)]
pub(crate) fn prefetch_on_host(first: *const u8, lines: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..lines {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 has SSE, and a prefetch cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(first.wrapping_add(CACHE_LINE * line).cast()) };
    }
}

/// Copies one scalar between aligned addresses. Other calls may copy from or to either at the same time.
#[helper]
#[unsafe_cuda("*(decltype($1)*)to = *(decltype($1)*)from;", W::zero())]
pub(crate) unsafe fn copy_word<W: Aggregate>(from: usize, to: usize) {
    macro_rules! copy {
        ($cell:ident) => {{
            let cell = |address| $cell::from_ptr(std::ptr::with_exposed_provenance_mut(address));
            cell(to).store(cell(from).load(Relaxed), Relaxed)
        }};
    }
    match W::BYTES {
        8 => copy!(AtomicU64),
        4 => copy!(AtomicU32),
        2 => copy!(AtomicU16),
        _ => copy!(AtomicU8),
    }
}

/// Quad `index` is words `4 * index..4 * index + 4`, which a GPU moves at once.
#[helper]
impl Raw<u32> {
    #[unsafe_cuda("return load_quad<false>(self.m_planes.m_base, index);")]
    pub(crate) unsafe fn quad(self, index: usize) -> [u32; 4] {
        self.planes.pointer::<[u32; 4]>(index).read()
    }

    /// Loads a quad that is read once, and should not displace other data from the cache.
    #[unsafe_cuda("return load_quad<true>(self.m_planes.m_base, index);")]
    pub(crate) unsafe fn streamed_quad(self, index: usize) -> [u32; 4] {
        self.quad(index)
    }

    #[unsafe_cuda("store_quad<false>(self.m_planes.m_base, index, words);")]
    pub(crate) unsafe fn set_quad(self, index: usize, words: [u32; 4]) {
        self.planes.pointer::<[u32; 4]>(index).write(words);
    }

    /// Stores a quad that will not be read soon.
    #[unsafe_cuda("store_quad<true>(self.m_planes.m_base, index, words);")]
    pub(crate) unsafe fn stream_quad(self, index: usize, words: [u32; 4]) {
        self.set_quad(index, words);
    }

    /// Stores a value atomically, and returns the one from before.
    #[unsafe_cuda("return atomicExch((u32*)self.m_planes.m_base + index, value);")]
    pub(crate) unsafe fn exchange(self, index: usize, value: u32) -> u32 {
        AtomicU32::from_ptr(self.planes.pointer(index)).swap(value, Relaxed)
    }

    /// Sets some bits of a value atomically.
    #[unsafe_cuda("atomicOr((u32*)self.m_planes.m_base + index, bits);")]
    pub(crate) unsafe fn set_bits(self, index: usize, bits: u32) {
        AtomicU32::from_ptr(self.planes.pointer(index)).fetch_or(bits, Relaxed);
    }

    /// Adds 1 atomically, and returns the value from before.
    #[unsafe_cuda("return atomicAdd((u32*)self.m_planes.m_base + index, 1u);")]
    pub(crate) unsafe fn increment(self, index: usize) -> u32 {
        AtomicU32::from_ptr(self.planes.pointer(index)).fetch_add(1, Relaxed)
    }
}

#[helper]
impl Raw<i64> {
    #[unsafe_cuda("atomicAdd((u64*)self.m_planes.m_base + index, u64(value));")]
    pub(crate) unsafe fn add_atomically(self, index: usize, value: i64) {
        AtomicU64::from_ptr(self.planes.pointer(index)).fetch_add(value as u64, Relaxed);
    }
}

/// The columns of all properties of `A`.
#[derive(Data)]
pub struct Rows<A: Aggregate> {
    pub(crate) columns: A::Columns,
}

impl<A: Aggregate> Clone for Rows<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: Aggregate> Copy for Rows<A> {}

impl<A: Aggregate> Rows<A> {
    /// The mask of the properties that have a `List` or `HostOnly` in them.
    const NESTED: u64 = {
        let mut mask = 0;
        let mut position = 0;
        while position < A::PROPERTIES.len() {
            if !A::PROPERTIES[position].is_flat {
                mask |= 1 << position;
            }
            position += 1;
        }
        mask
    };

    /// Follows a store, whose value is dropped next. A GPU runs no `Drop`, so here one must not write through the lists.
    #[inline(always)]
    fn end_turn(stored: u64) {
        if !A::IS_FLAT && stored & Self::NESTED != 0 {
            Turn::end();
        }
    }

    /// Asks `column` for the planes of the property at each position.
    pub(crate) fn new(mut column: impl FnMut(usize) -> Planes) -> Self {
        let mut columns = A::split(Planes::default());
        for (position, planes) in columns.as_mut().iter_mut().enumerate() {
            *planes = column(position);
        }
        Self { columns }
    }
}

#[helper]
impl<A: Aggregate> Rows<A> {
    /// The properties of the values in one column.
    #[unsafe_cuda("return {split_planes(planes, $1)};", A::split(Planes::at(0, 1)))]
    pub(crate) fn within(planes: Planes) -> Self {
        Self { columns: A::split(planes) }
    }

    #[unsafe_cuda("return at(self.target->m_columns, position);")]
    pub(crate) fn column(&self, position: usize) -> Planes {
        self.columns.as_ref()[position]
    }

    /// The same columns, of which those outside the mask are taken from `same`, where they must be equal. A CPU's
    /// compiler can then see that a row is loaded and stored through one pointer, and vectorise the loop.
    #[unsafe_cuda("return *self.target;")]
    pub(crate) fn sharing<M: StaticMask>(&self, same: &Self) -> Self {
        Self::new(|position| if M::bits() >> position & 1 == 1 { self.column(position) } else { same.column(position) })
    }

    /// Loads the properties of the mask, and leaves the others zero.
    #[unsafe_cuda("return load_row<$0, $1>(self.target->m_columns, index);", M::bits())]
    pub(crate) unsafe fn load<M: StaticMask>(&self, index: usize) -> A {
        // Other calls may be reading lists that the kernel does not write, so a user's `Drop` must not write them either.
        if !A::IS_FLAT && M::bits() & Self::NESTED != 0 && M::writable() & Self::NESTED == 0 {
            task::read_only(|| A::load(&self.columns, index, M::bits()))
        } else {
            A::load(&self.columns, index, M::bits())
        }
    }

    /// Has a GPU start to bring the properties of `M` that `Except` lacks into its cache. A CPU guesses that by itself.
    #[unsafe_cuda(
        "prefetch_row<decltype($1), $2>(self.target->m_columns, index);",
        A::zero(),
        (M::bits() & !Except::bits())
    )]
    pub(crate) unsafe fn prefetch<M: StaticMask, Except: StaticMask>(&self, index: usize) {
        let _ = index;
    }

    /// Stores the properties of the mask.
    #[unsafe_cuda("store_row<$1>(self.target->m_columns, index, *value.target);", M::bits())]
    pub(crate) unsafe fn store<M: StaticMask>(&self, index: usize, value: &A) {
        value.store(&self.columns, index, M::bits());
        Self::end_turn(M::bits());
    }

    /// Does a `load` for `lend_row`, which must follow. On a GPU it leaves the items of long lists to that.
    #[unsafe_cuda("return load_row<$0, $1, true>(self.target->m_columns, index);", M::bits())]
    pub(crate) unsafe fn load_to_lend<M: StaticMask>(&self, index: usize) -> A {
        self.load::<M>(index)
    }

    /// Does a `store` to the row from which the properties `Loaded` have come. `in_planes` is what `lend_row` has set.
    #[unsafe_cuda(
        "store_row<$1>(self.target->m_columns, index, *value.target, $2, in_planes);",
        M::bits(),
        Loaded::bits() & A::ALL == A::ALL
    )]
    pub(crate) unsafe fn store_back<Loaded: StaticMask, M: StaticMask>(&self, index: usize, value: &A, in_planes: u64) {
        debug_assert!(in_planes == 0, "a CPU works on the copy");
        if A::HAS_BOUNDED_LIST && Loaded::bits() & A::ALL == A::ALL {
            value.update(&self.columns, index, M::bits());
        } else {
            value.store(&self.columns, index, M::bits());
        }
        Self::end_turn(M::bits());
    }

    /// Stores past a GPU's cache, for a launch that needs it for what it reads.
    #[unsafe_cuda("store_row<$1, true>(self.target->m_columns, index, *value.target);", M::bits())]
    pub(crate) unsafe fn stream<M: StaticMask>(&self, index: usize, value: &A) {
        self.store::<M>(index, value);
    }
}
