//! The transform of lines whose length has no prime factor above 7, written as kernels.
//!
//! It is Stockham's, which needs no reordering. Each *pass* combines the transforms of some short stretches into one that
//! is *radix* times as long, from one array into another. The last pass writes the places that it reads, so it may work
//! in place. A line's arithmetic depends on its length alone.

#![allow(unsafe_code)]

use super::numbers::Numbers;
use crate::backend::{Device, Direction, Lines, Plain, Work};
use crate::error::Result;
use crate::kernel::raw::Raw;
use crate::math::{Complex, Divisor, Real};
use crate::storage::Buffer;
use corpuscle_macros::{Data, helper, kernel};
use std::f64::consts::TAU;
use std::sync::Arc;

/// The radices of a length's passes, if it has no other factors.
fn radices(mut len: usize) -> Option<Vec<usize>> {
    let mut radices = Vec::new();
    for radix in [8, 4, 2, 3, 5, 7] {
        while len.is_multiple_of(radix) {
            radices.push(radix);
            len /= radix;
        }
    }
    (len == 1).then_some(radices)
}

pub(super) fn is_smooth(len: usize) -> bool {
    radices(len).is_some()
}

/// The least length from this one on that has no prime factor above 7, and so is quick to transform.
///
/// ```
/// assert_eq!(corpuscle::fourier::fast_length(101), 105);
/// ```
pub fn fast_length(least: usize) -> usize {
    (least.max(1)..).find(|&len| is_smooth(len)).unwrap_or(least)
}

/// `exp(-2 pi i power / len)`, with the same bits on every machine.
pub(super) fn root_of_unity(power: usize, len: usize) -> Complex {
    // Within an eighth of a turn the angle's own rounding is least, and the axes come out exact.
    let quarters = (4 * power + len / 2) / len;
    let rest = 0.25 * TAU * (4.0 * power as f64 - (quarters * len) as f64) / len as f64;
    (0..quarters).fold(Complex::new(Real::cos(rest), Real::sin(rest)), |root, _| root.times_i()).conj()
}

#[derive(Data)]
struct Pass {
    inner: Divisor,
    /// The length over the radix.
    groups: Divisor,
    /// The length of the stretches that it combines.
    stretch: Divisor,
    /// Those of the whole length, of which a stretch needs one in `root_step`.
    roots: Raw<Complex>,
    root_step: usize,
    /// It is -1 for the inverse, which takes the conjugates.
    sign: f64,
}

#[helper]
impl Pass {
    unsafe fn root<R: Real>(&self, power: usize) -> Complex<R> {
        let root = self.roots.get(power);
        Complex::<R>::new(R::of(root.re), R::of(self.sign * root.im))
    }
}

/// The plain transform, or for a power of two the passes of radix 2.
#[helper]
fn short_transform<R: Real, const RADIX: usize>(
    mut numbers: [Complex<R>; RADIX],
    roots: &[Complex<R>; RADIX],
) -> [Complex<R>; RADIX] {
    if const { RADIX.is_power_of_two() } {
        #[unroll]
        for level in 0..const { RADIX.ilog2() as usize } {
            let before = numbers;
            #[unroll]
            for j in 0..const { RADIX / 2 } {
                let k = j % (1 << level);
                let odd = before[j + RADIX / 2];
                let turned = if k == 0 { odd } else { odd * roots[k * (RADIX >> (level + 1))] };
                numbers[2 * j - k] = before[j] + turned;
                numbers[2 * j - k + (1 << level)] = before[j] - turned;
            }
        }
        return numbers;
    }
    let mut sums = [numbers[0]; RADIX];
    #[unroll]
    for k in 0..RADIX {
        #[unroll]
        for j in 1..RADIX {
            sums[k] += if k == 0 { numbers[j] } else { numbers[j] * roots[j * k % RADIX] };
        }
    }
    sums
}

#[kernel(index)]
unsafe fn butterfly<R: Real, const RADIX: usize>(
    call: usize,
    pass: &Pass,
    roots: &[Complex<R>; RADIX],
    from: Numbers<R>,
    to: Numbers<R>,
) {
    let inner = pass.inner.value();
    let groups = pass.groups.value();
    let (rest, line) = pass.inner.divide(call);
    let (outer, group) = pass.groups.divide(rest);
    let (_, k) = pass.stretch.divide(group);
    let first = line + inner * groups * RADIX * outer;
    let mut numbers: [Complex<R>; RADIX] = std::array::from_fn(|q| from.get(first + inner * (group + q * groups)));
    for q in 1..RADIX {
        numbers[q] = numbers[q] * pass.root::<R>(q * k * pass.root_step);
    }
    let modes = short_transform(numbers, roots);
    for q in 0..RADIX {
        to.set(first + inner * ((group - k) * RADIX + k + q * pass.stretch.value()), modes[q]);
    }
}

pub(super) struct Stockham {
    radices: Vec<usize>,
    roots: Buffer<Complex>,
    /// Those of the largest radix, 8, and of each other up to it.
    short_roots: [[Complex; 8]; 9],
}

impl Stockham {
    /// The length must be smooth.
    pub fn new(device: &Arc<Device>, len: usize) -> Result<Self> {
        let mut roots = Buffer::new(device);
        roots.upload(&(0..len).map(|power| root_of_unity(power, len)).collect::<Vec<_>>())?;
        let short_roots = std::array::from_fn(|radix| std::array::from_fn(|power| root_of_unity(power, radix.max(1))));
        Ok(Self { radices: radices(len).expect("the length is smooth"), roots, short_roots })
    }

    pub fn len(&self) -> usize {
        self.roots.len()
    }

    /// Transforms complex lines in place.
    ///
    /// # Safety
    /// Both arrays must have room for the lines, and be apart. Nothing else may use them.
    pub unsafe fn run<R: Real>(
        &self,
        direction: Direction,
        lines: Lines,
        data: Numbers<R>,
        spare: Numbers<R>,
    ) -> Result<()> {
        assert!(lines.len == self.len());
        let mut stretch = 1;
        for (number, &radix) in self.radices.iter().enumerate() {
            let from = if number % 2 == 0 { data } else { spare };
            let to = if number % 2 == 1 || number + 1 == self.radices.len() { data } else { spare };
            let pass = Pass {
                inner: Divisor::new(lines.inner),
                groups: Divisor::new(lines.len / radix),
                stretch: Divisor::new(stretch),
                roots: self.roots.raw(),
                root_step: lines.len / (stretch * radix),
                sign: if direction == Direction::Forward { 1.0 } else { -1.0 },
            };
            let launch = match radix {
                2 => Self::launch::<R, 2>,
                3 => Self::launch::<R, 3>,
                4 => Self::launch::<R, 4>,
                5 => Self::launch::<R, 5>,
                7 => Self::launch::<R, 7>,
                _ => Self::launch::<R, 8>,
            };
            // SAFETY: the caller's promise.
            unsafe { launch(self, &pass, lines, from, to) }?;
            stretch *= radix;
        }
        Ok(())
    }

    unsafe fn launch<R: Real, const RADIX: usize>(
        &self,
        pass: &Pass,
        lines: Lines,
        from: Numbers<R>,
        to: Numbers<R>,
    ) -> Result<()> {
        let root = |power: usize| self.short_roots[RADIX][power];
        let roots: [_; RADIX] =
            std::array::from_fn(|power| Complex::new(root(power).re, pass.sign * root(power).im).cast());
        // SAFETY: the promise of `run`. Each call writes places of its own, which in the last pass only it reads.
        let kernel = unsafe { butterfly(pass, &roots, from, to) };
        self.roots.device.run_with(Work::heavy(lines.count() * lines.len / RADIX), kernel, Plain)
    }
}
