//! Types that are nothing but scalars of one type.

use crate::{Aggregate, Complex, Real, VecN, helper};

/// A type whose scalars all have one type: a number, `bool`, or an array or vector of those.
///
/// # Safety
/// Each of its planes must hold `Scalar`s.
pub unsafe trait Planar: Aggregate {
    /// The type of each component.
    type Scalar: Aggregate + Copy;
}

// SAFETY: the planes are those of its items.
unsafe impl<T: Planar, const N: usize> Planar for [T; N] {
    type Scalar = T::Scalar;
}

// SAFETY: the planes are those of its array.
unsafe impl<R: Real, const D: usize> Planar for VecN<R, D> {
    type Scalar = R::Scalar;
}

// SAFETY: its planes are those of two `R`s, which lie side by side.
unsafe impl<R: Real> Planar for Complex<R> {
    type Scalar = R::Scalar;
}

#[helper]
#[unsafe_cuda("u64 bits = 0; memcpy(&bits, (u8*)value.target + k * $1, $1); return bits;", T::Scalar::BYTES)]
pub(crate) fn component_bits<T: Planar>(value: &T, k: usize) -> u64 {
    assert!(k < T::BYTES / T::Scalar::BYTES);
    let mut bytes = [0; 8];
    // SAFETY: a planar type is its scalars side by side, and `k` is one of them.
    unsafe {
        std::ptr::from_ref(value).cast::<u8>().add(k * T::Scalar::BYTES).copy_to(bytes.as_mut_ptr(), T::Scalar::BYTES)
    };
    u64::from_le_bytes(bytes)
}
