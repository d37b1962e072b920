//! Where a kernel's `#[id]`, its `#[image]`, its `#[sum]`, and an `#[index]` beside a `#[near]` come from.

use super::data::Data;
use super::reduce::Reduce;
use corpuscle_macros::{Aggregate, Data, helper};

/// What a launch knows of an element besides its properties. For all but particles that is a `u64`, the id alone.
#[helper]
pub trait HasId: Data {
    /// The value of `#[id]`.
    fn id(&self) -> u64;

    /// The value of `#[image]`.
    fn image<const D: usize>(&self) -> [i32; D];
}

#[helper]
impl HasId for u64 {
    fn id(&self) -> u64 {
        *self
    }

    fn image<const D: usize>(&self) -> [i32; D] {
        panic!("only a particle has an `#[image]`");
        [0; D]
    }
}

/// The two columns that follow a particle's properties in its table.
#[derive(Aggregate, Clone, Copy)]
pub struct IdAndImage {
    pub(crate) id: u64,
    pub(crate) image: [i32; 3],
}

#[helper]
impl IdAndImage {
    /// The bit of the id in a mask of these two.
    pub(crate) const ID_BIT: u64 = 1;

    /// Those of a new particle, which has not been wrapped yet.
    pub(crate) fn of_new(id: u64) -> Self {
        Self { id, image: [0; 3] }
    }
}

#[helper]
impl HasId for IdAndImage {
    fn id(&self) -> u64 {
        self.id
    }

    fn image<const D: usize>(&self) -> [i32; D] {
        const { assert!(D <= 3, "an `#[image]` has one `i32` for each axis") };
        let mut image = [0; D];
        for axis in 0..D {
            image[axis] = self.image[axis];
        }
        image
    }
}

/// What a kernel takes as `#[near]`.
#[helper]
#[diagnostic::on_unimplemented(message = "`#[near]` goes on a `Stencil`, a `Near` or a `NearMut`, and not on `{Self}`")]
pub trait Surroundings: Data {
    /// The type of `#[index]` in the same container.
    type Index: Data;

    /// The index of the element that they surround.
    fn own_index(&self) -> Self::Index;
}

/// What a kernel gets in the place of its index when it follows a sum over pairs.
///
/// Name it to write a function that takes any kernel with a `#[sum]` of type `T`: that is an `ElementKernel<Summed<T>>`.
#[derive(Data)]
pub struct Summed<T: Reduce> {
    pub(crate) total: T,
    pub(crate) row: usize,
}

#[helper]
impl<T: Reduce> Summed<T> {
    /// The value of `#[sum]`.
    #[doc(hidden)]
    pub fn total(&self) -> T {
        self.total
    }
}

#[helper]
impl<T: Reduce> Surroundings for Summed<T> {
    type Index = usize;

    fn own_index(&self) -> usize {
        self.row
    }
}
