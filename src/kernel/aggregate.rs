//! How values lie in memory: as a struct of arrays, down to the last scalar.
//!
//! Each property of an aggregate has a *column*. A column has a *plane* for each scalar in the property, and a plane is
//! an array with one entry for each row. So neighbouring threads of a GPU, and the lanes of a CPU's vector, read
//! neighbouring addresses. This is a column of `(f64, [u32; 2])` with room for four rows, which is its *stride*:
//!
//! ```text
//! byte 0                                   32                    48
//!      | a[0]    a[1]    a[2]    a[3]      | b[0] b[1] b[2] b[3] | c[0] c[1] c[2] c[3] |
//! ```
//!
//! A type is *flat* if its planes hold all of it. A `List` or a `HostOnly` is not, and [`nested`](super::nested) says how
//! those are kept.

#![allow(unsafe_code)]

use super::data::{Data, Operand};
use super::emitter::Emitter;
use super::nested::Values;
use super::packer::Packer;
use super::scalar::Scalar;
use corpuscle_macros::helper;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::any::TypeId;

/// A type that is stored as a struct of arrays and used in kernels. Derive it.
///
/// Each field of a struct is a property, with a column of its own. A number or an array is one property.
///
/// ```
/// use corpuscle::{Aggregate, Vec3};
///
/// #[derive(Aggregate, Debug, PartialEq)]
/// enum Phase { Solid, Liquid }
///
/// #[derive(Aggregate, Debug, PartialEq)]
/// struct Grain { velocity: Vec3, phase: Phase }
///
/// assert_eq!(Grain::zero(), Grain { velocity: Vec3::ZERO, phase: Phase::Solid });
/// ```
///
/// # Safety
/// Only `#[derive(Aggregate)]` may implement it.
#[diagnostic::on_unimplemented(note = "put `#[derive(Aggregate)]` on `{Self}` if it is a type of your own")]
pub unsafe trait Aggregate: Data {
    /// The sizes of all scalars in the type, added up.
    #[doc(hidden)]
    const BYTES: usize;

    #[doc(hidden)]
    const PROPERTIES: &'static [PropertyInfo];

    /// The mask of all properties.
    #[doc(hidden)]
    const ALL: u64 = ((1u128 << Self::PROPERTIES.len()) - 1) as u64;

    /// Whether the planes hold all of a value: it has no `List` or `HostOnly` in it.
    #[doc(hidden)]
    const IS_FLAT: bool = true;

    /// Whether it has a `BoundedList` in it, so that fresh planes must be cleared before a store.
    #[doc(hidden)]
    const HAS_BOUNDED_LIST: bool = false;

    /// The sizes of its scalars, joined by `|`. It has all bits if it is more than plain scalars.
    #[doc(hidden)]
    const SCALAR_SIZES: usize = !0;

    /// An array with the planes of each property.
    #[doc(hidden)]
    type Columns: Data + Copy + AsRef<[Planes]> + AsMut<[Planes]>;

    /// The value of new elements: zero, `false`, or an enum's first variant.
    fn zero() -> Self;

    /// Splits one column of the type into a column for each of its properties.
    #[doc(hidden)]
    fn split(planes: Planes) -> Self::Columns;

    /// Loads the properties of the mask, which must be valid at `index`, and leaves the others zero.
    #[doc(hidden)]
    unsafe fn load(columns: &Self::Columns, index: usize, mask: u64) -> Self;

    /// Stores the properties of the mask, which must have room at `index`.
    #[doc(hidden)]
    unsafe fn store(&self, columns: &Self::Columns, index: usize, mask: u64);

    /// Does a `store` to columns that together hold one value at `index`, of which it may keep what need not change.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn update(&self, columns: &Self::Columns, index: usize, mask: u64) {
        // SAFETY: the caller's promise.
        unsafe { self.store(columns, index, mask) }
    }

    /// Loads from the host's columns, where a property that is not flat is an array of its values.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn read_host(columns: &Self::Columns, index: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { columns.as_ref()[0].read_host(index) }
    }

    /// Stores to the host's columns.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn write_host(&self, columns: &Self::Columns, index: usize) {
        // SAFETY: the caller's promise.
        unsafe { columns.as_ref()[0].write_host(index, self) }
    }

    /// Stands in for `Clone`, which users need not derive.
    #[doc(hidden)]
    fn duplicate(&self) -> Self;

    /// Hands over the parts of the value, in the order of its planes.
    #[doc(hidden)]
    fn export(&self, exporter: &mut impl Exporter) {
        exporter.flat(self);
    }

    /// Has the parts of the value replaced, in the order of its planes.
    #[doc(hidden)]
    fn import(&mut self, importer: &mut impl Importer) {
        importer.flat(self);
    }

    /// Reports the type of each plane, in order.
    #[doc(hidden)]
    fn scalars(report: &mut dyn FnMut(Scalar)) {
        for property in Self::PROPERTIES {
            (property.scalars)(report);
        }
    }

    /// The type as checkpoints name it, which docs/checkpoints.md fixes.
    #[doc(hidden)]
    fn signature() -> String {
        if let [wrapped] = Self::PROPERTIES
            && wrapped.name == "0"
        {
            return (wrapped.signature)();
        }
        let members = Self::PROPERTIES.iter().map(|member| format!("{}: {}", member.name, (member.signature)()));
        format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
    }
}

/// An aggregate with a field marked `#[position]`, which [`Particles`](crate::Particles) can hold.
///
/// ```
/// use corpuscle::{Aggregate, Config, Domain, Particles, Vec2};
///
/// #[derive(Aggregate)]
/// struct Disc { #[position] centre: Vec2, radius: f64 }
///
/// let mut discs = Particles::new(&Config::new().local()?, Domain::open([0.0; 2], [9.0; 2]))?;
/// discs.push(Disc { centre: Vec2::new(1.0, 2.0), radius: 0.5 })?;
/// # Ok::<(), corpuscle::Error>(())
/// ```
///
/// # Safety
/// Only `#[derive(Aggregate)]` may implement it.
#[diagnostic::on_unimplemented(message = "`{Self}` has no position", note = "mark one of its fields `#[position]`")]
pub unsafe trait Particle: Aggregate {
    /// The type of that field.
    type Position: Aggregate;

    /// Which of the properties it is.
    #[doc(hidden)]
    const POSITION: usize;

    #[doc(hidden)]
    fn get_position(&self) -> Self::Position;

    #[doc(hidden)]
    fn set_position(&mut self, position: Self::Position);
}

/// Gives the type of property `N`.
///
/// # Safety
/// Only `#[derive(Aggregate)]` may implement it.
pub unsafe trait HasProperty<const N: usize>: Aggregate {
    /// The type of the property.
    type Value: Aggregate;
}

/// Takes the parts of a value, in the order of its planes.
pub trait Exporter {
    /// Takes a number, a `bool` or an enum.
    fn flat<T: Aggregate>(&mut self, value: &T);
    /// Takes the items of a `List`.
    fn list<T: Aggregate>(&mut self, items: &[T]);
    /// Takes the content of a `HostOnly`.
    fn host_only<T: Serialize>(&mut self, value: &T);
}

/// Replaces the parts of a value, in the order of its planes.
pub trait Importer {
    /// Replaces a number, a `bool` or an enum.
    fn flat<T: Aggregate>(&mut self, value: &mut T);
    /// Replaces the items of a `List`.
    fn list<T: Aggregate>(&mut self, items: &mut Vec<T>);
    /// Replaces the content of a `HostOnly`.
    fn host_only<T: DeserializeOwned>(&mut self, value: &mut T);
}

/// [`Aggregate::zero`] for kernels.
#[helper]
#[unsafe_cuda("return $1;", T::zero())]
pub(crate) fn zero<T: Aggregate>() -> T {
    T::zero()
}

/// `Particle::set_position` for kernels.
#[helper]
#[unsafe_cuda("set_property<$1>(*particle.target, position);", A::POSITION)]
pub(crate) fn place<A: Particle>(particle: &mut A, position: A::Position) {
    A::set_position(particle, position);
}

/// What a column needs to know of its type.
#[derive(Clone, Copy)]
pub struct PropertyInfo {
    pub(crate) name: &'static str,
    pub(crate) type_id: fn() -> TypeId,
    /// The bytes of one row, in all planes together.
    pub(crate) bytes: usize,
    pub(crate) scalar_sizes: usize,
    pub(crate) is_flat: bool,
    pub(crate) has_bounded_list: bool,
    pub(crate) scalars: fn(&mut dyn FnMut(Scalar)),
    pub(crate) signature: fn() -> String,
    /// Stores `zero()` in row 0, for which the planes must have room.
    pub(crate) store_zero: unsafe fn(Planes),
    /// Makes the host's column, if the property is not flat.
    pub(crate) values: fn() -> Option<Box<dyn Values>>,
}

impl PropertyInfo {
    /// Describes a property of type `T`.
    pub const fn of<T: Aggregate>(name: &'static str) -> Self {
        // SAFETY: whoever calls `store_zero` passes planes with room for a `T`.
        let store_zero = |planes: Planes| unsafe { planes.store(0, &T::zero()) };
        let values = || if T::IS_FLAT { None } else { Some(Box::new(Vec::<T>::new()) as Box<dyn Values>) };
        Self {
            name,
            type_id: TypeId::of::<T>,
            bytes: T::BYTES,
            scalar_sizes: T::SCALAR_SIZES,
            is_flat: T::IS_FLAT,
            has_bounded_list: T::HAS_BOUNDED_LIST,
            scalars: T::scalars,
            signature: T::signature,
            store_zero,
            values,
        }
    }

    /// The type of each plane.
    pub(crate) fn scalar_types(&self) -> Vec<Scalar> {
        let mut scalars = Vec::new();
        (self.scalars)(&mut |scalar| scalars.push(scalar));
        scalars
    }
}

/// Where one column is. The plane of a scalar starts at `stride` times the bytes of the scalars before it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Planes {
    /// The first plane. As a pointer and not an address, it lets the compiler see that planes on the stack overlap no others.
    first: *mut u8,
    /// The rows that each plane has room for.
    pub(crate) stride: usize,
}

// SAFETY: it only names memory, and every use of that is `unsafe`.
unsafe impl Send for Planes {}
// SAFETY: the same.
unsafe impl Sync for Planes {}

impl Planes {
    /// The planes from an address on, whose provenance is exposed.
    #[inline(always)]
    pub(crate) const fn at(address: usize, stride: usize) -> Self {
        Self::starting_at(address as *mut u8, stride)
    }

    #[inline(always)]
    pub(crate) const fn starting_at(first: *mut u8, stride: usize) -> Self {
        Self { first, stride }
    }

    /// That of the first plane.
    #[inline(always)]
    pub(crate) fn address(self) -> usize {
        self.first.expose_provenance()
    }

    /// The planes that start so many bytes further on.
    #[inline(always)]
    pub(crate) fn shifted(self, bytes: usize) -> Self {
        Self { first: self.first.wrapping_add(bytes), ..self }
    }

    /// The planes that follow those of scalars with so many bytes together.
    #[inline(always)]
    pub(crate) fn after(self, bytes_in_row: usize) -> Self {
        self.shifted(bytes_in_row * self.stride)
    }

    /// Returns the planes of a `T` at the front, and moves past them.
    #[inline(always)]
    pub fn take<T: Aggregate>(&mut self) -> Self {
        let front = *self;
        *self = self.after(T::BYTES);
        front
    }

    /// Loads one row.
    ///
    /// # Safety
    /// The planes must hold a `T` at `index`, in host memory that nothing is writing.
    #[inline(always)]
    pub unsafe fn load<T: Aggregate>(self, index: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { T::load(&T::split(self), index, !0) }
    }

    /// Stores one row.
    ///
    /// # Safety
    /// The planes must have room for a `T` at `index`, in host memory that nothing else is using. If it has a
    /// `BoundedList`, they must hold a value or zeros there.
    #[inline(always)]
    pub unsafe fn store<T: Aggregate>(self, index: usize, value: &T) {
        // SAFETY: the caller's promise.
        unsafe { value.update(&T::split(self), index, !0) }
    }

    /// Loads one row of the host's column, which is an array of `T` if that is not flat.
    ///
    /// # Safety
    /// As for `load`.
    #[inline(always)]
    pub unsafe fn read_host<T: Aggregate>(self, index: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { if T::IS_FLAT { self.load(index) } else { (*self.pointer::<T>(index)).duplicate() } }
    }

    /// Stores one row of the host's column.
    ///
    /// # Safety
    /// As for `store`.
    #[inline(always)]
    pub unsafe fn write_host<T: Aggregate>(self, index: usize, value: &T) {
        // SAFETY: the caller's promise.
        unsafe { if T::IS_FLAT { self.store(index, value) } else { *self.pointer(index) = value.duplicate() } }
    }

    /// Points at an entry of the first plane, whose scalars have the type `S`.
    #[inline(always)]
    pub(crate) fn pointer<S>(self, index: usize) -> *mut S {
        self.first.cast::<S>().wrapping_add(index)
    }
}

impl Operand for Planes {
    type Erased = Self;
}

// SAFETY: the prelude's `Planes` is a pointer and a `u64`.
unsafe impl Data for Planes {
    const ALIGN: usize = 8;
    const SIZE: usize = 16;

    fn cuda_type(_: &mut Emitter) -> String {
        "Planes".into()
    }

    fn cuda_value(&self, _: &mut Emitter) -> String {
        format!("(Planes{{(u8*){}ull, {}ull}})", self.address(), self.stride)
    }

    #[inline]
    fn pack(&self, packer: &mut Packer<'_>) {
        [self.address(), self.stride].pack(packer);
    }
}

#[inline(always)]
fn has_row<T: Aggregate>(bytes: &[u8], stride: usize, row: usize) -> bool {
    row < stride && stride.saturating_mul(T::BYTES) <= bytes.len()
}

/// Stores one row of the planes at the start of `bytes`. It panics if they do not fit.
#[inline(always)]
pub(crate) fn store_in<T: Aggregate>(bytes: &mut [u8], stride: usize, row: usize, value: &T) {
    assert!(has_row::<T>(bytes, stride, row));
    // SAFETY: the planes were just checked.
    unsafe { Planes::at(bytes.as_mut_ptr().expose_provenance(), stride).store(row, value) }
}

/// Loads one row of the planes at the start of `bytes`. It panics if they do not fit, or if `T` is not flat.
#[inline(always)]
pub(crate) fn load_from<T: Aggregate>(bytes: &[u8], stride: usize, row: usize) -> T {
    assert!(T::IS_FLAT && has_row::<T>(bytes, stride, row));
    // SAFETY: the planes were just checked, and any bits load as a valid value of a flat type.
    unsafe { Planes::at(bytes.as_ptr().expose_provenance(), stride).load(row) }
}

/// Adds the scalars of a value, one after another. The items of its lists are left out.
pub(crate) fn to_bytes<T: Aggregate>(value: &T, bytes: &mut Vec<u8>) {
    let start = bytes.len();
    bytes.resize(start + T::BYTES, 0);
    store_in(&mut bytes[start..], 1, 0, value);
}

/// Reads what [`to_bytes`] has written of a flat value, or returns `None` if the length is wrong.
pub(crate) fn from_bytes<T: Aggregate>(bytes: &[u8]) -> Option<T> {
    (bytes.len() == T::BYTES).then(|| load_from(bytes, 1, 0))
}
