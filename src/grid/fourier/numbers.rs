//! Complex numbers with their parts side by side, as libraries of transforms want them.

#![allow(unsafe_code)]

use crate::kernel::raw::Raw;
use crate::math::{Complex, Real};
use corpuscle_macros::{Data, helper};

/// Unchecked access, on the terms of `Raw`. A GPU moves both parts at once.
#[derive(Clone, Copy, Data)]
pub(super) struct Numbers<R: Real> {
    pub parts: Raw<R>,
}

impl<R: Real> Numbers<R> {
    pub fn at(address: usize) -> Self {
        Self { parts: Raw::at(address, 0) }
    }
}

#[helper]
impl<R: Real> Numbers<R> {
    #[unsafe_cuda(
        "struct alignas(sizeof($0)) Both { $0 number; };
        Both both = ((Both*)self.m_parts.m_planes.m_base)[index];
        return both.number;"
    )]
    pub unsafe fn get(self, index: usize) -> Complex<R> {
        Complex::new(self.parts.get(2 * index), self.parts.get(2 * index + 1))
    }

    #[unsafe_cuda(
        "struct alignas(sizeof(number)) Both { decltype(number) copy; };
        ((Both*)self.m_parts.m_planes.m_base)[index] = Both{number};"
    )]
    pub unsafe fn set(self, index: usize, number: Complex<R>) {
        self.parts.set(2 * index, number.re);
        self.parts.set(2 * index + 1, number.im);
    }
}
