//! The loop of a user's kernel over the modes of a spectrum.

#![allow(unsafe_code)]

use super::numbers::Numbers;
use crate::grid::point::MeshFrame;
use crate::grid::strides::{Numbering, Strides};
use crate::kernel::ElementKernel;
use crate::kernel::aggregate::{Aggregate, zero};
use crate::kernel::reduce::Reduce;
use crate::math::{Complex, Real, VecN};
use corpuscle_macros::{Aggregate, Data, helper, kernel};

/// Which mode of a spectrum a kernel has. It takes this as `#[index] wave: Wave<D>`.
///
/// The field is the sum over all modes of the amplitude times `exp(i * vector.dot(x))`, where `x` counts from point 0.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Wave<const D: usize = 3> {
    /// Its periods along each edge, which lie between `-n / 2` and `n / 2` for `n` points.
    pub index: [i64; D],
    /// Its wave vector.
    pub vector: VecN<f64, D>,
    /// The wave vector for odd derivatives. It leaves out each axis with `n / 2` periods, whose sign the points cannot tell.
    pub gradient: VecN<f64, D>,
    /// Its number below [`Fft::local_modes`](super::Fft::local_modes), for a table of your own. Of a real field, it is also
    /// that of the opposite mode, if only one of the two is stored.
    pub slot: usize,
}

/// What a kernel takes as the element of a spectrum: a `Complex`, or an array with one for each component.
#[helper]
pub trait Amplitudes<R: Real>: Aggregate + Copy {
    #[doc(hidden)]
    const COUNT: usize;

    #[doc(hidden)]
    fn amplitude(&self, component: usize) -> Complex<R>;

    #[doc(hidden)]
    fn set_amplitude(&mut self, component: usize, amplitude: Complex<R>);
}

#[helper]
impl<R: Real> Amplitudes<R> for Complex<R> {
    const COUNT: usize = 1;

    fn amplitude(&self, _component: usize) -> Complex<R> {
        *self
    }

    fn set_amplitude(&mut self, _component: usize, amplitude: Complex<R>) {
        *self = amplitude;
    }
}

#[helper]
impl<R: Real, const N: usize> Amplitudes<R> for [Complex<R>; N] {
    const COUNT: usize = N;

    fn amplitude(&self, component: usize) -> Complex<R> {
        self[component]
    }

    fn set_amplitude(&mut self, component: usize, amplitude: Complex<R>) {
        self[component] = amplitude;
    }
}

/// A rank's modes, for one launch.
#[derive(Data)]
pub(super) struct Modes<R: Real, const D: usize> {
    pub numbers: Numbers<R>,
    pub strides: Strides<D>,
    /// The modes from one component to the next.
    pub pitch: usize,
    /// The components that are there. Further ones read as zero.
    pub components: usize,
    /// What the stored numbers lack of the amplitudes.
    pub scale: R,
    /// Its `steps` are the wave vectors of one period along each edge.
    pub reciprocal: MeshFrame<D>,
    pub writes: bool,
    /// Whether the kernel also runs for the modes of a real field that are not stored.
    pub visits_opposites: bool,
}

#[helper]
impl<R: Real, const D: usize> Modes<R, D> {
    /// Returns the wave of a stored mode or of its opposite, and its id.
    fn wave(&self, stored: [i64; D], sign: i32, slot: usize) -> (Wave<D>, u64) {
        let mut wave = Wave { index: stored, vector: VecN::<f64, D>::ZERO, gradient: VecN::<f64, D>::ZERO, slot };
        let mut unsigned = stored;
        for axis in 0..D {
            let len = self.reciprocal.shape[axis] as i32;
            let along = stored[axis] as i32;
            let periods = sign * if along > len / 2 { along - len } else { along };
            let part = self.reciprocal.steps[axis] * periods as f64;
            wave.index[axis] = periods as i64;
            wave.vector += part;
            if along != len - along {
                wave.gradient += part;
            }
            unsigned[axis] = (if periods < 0 { periods + len } else { periods }) as i64;
        }
        (wave, self.reciprocal.id(unsigned))
    }

    /// Whether a kernel is to run for the opposite of a stored mode.
    fn has_opposite(&self, stored: [i64; D]) -> bool {
        self.visits_opposites && stored[0] != 0 && 2 * stored[0] != self.reciprocal.shape[0]
    }

    /// The slot must be one of the rank's.
    unsafe fn amplitude(&self, component: usize, slot: usize) -> Complex<R> {
        self.numbers.get(component * self.pitch + slot) * self.scale
    }
}

#[kernel(index)]
pub(super) unsafe fn each_mode<K, R: Real, const D: usize>(index: [i64; D], body: &K, modes: &Modes<R, D>) -> K::Output
where
    K: ElementKernel<Wave<D>, Element: Amplitudes<R>>,
{
    let slot = modes.strides.row(index);
    let mut amplitudes = zero::<K::Element>();
    let mut conjugates = amplitudes;
    for component in 0..K::Element::COUNT {
        if component < modes.components {
            let amplitude = modes.amplitude(component, slot);
            amplitudes.set_amplitude(component, amplitude);
            conjugates.set_amplitude(component, amplitude.conj());
        }
    }
    let (wave, id) = modes.wave(index, 1, slot);
    let mut total = body.call(&mut amplitudes, wave, id);
    if modes.writes {
        for component in 0..K::Element::COUNT {
            modes.numbers.set(component * modes.pitch + slot, amplitudes.amplitude(component));
        }
    }
    if modes.has_opposite(index) {
        let (wave, id) = modes.wave(index, -1, slot);
        total = total.combine(body.call(&mut conjugates, wave, id));
    }
    total
}

/// Each of the `slots` has two calls: one for its mode, and one for the opposite. A kernel that takes one amplitude has as
/// many again for each further component.
#[kernel(index)]
pub(super) unsafe fn bin_of_mode<K, T: Reduce, R: Real, const D: usize>(
    call: usize,
    body: &K,
    modes: &Modes<R, D>,
    numbering: &Numbering<D>,
    slots: usize,
) -> (usize, T)
where
    K: ElementKernel<Wave<D>, Element: Amplitudes<R>, Output = (usize, T)>,
{
    let is_opposite = call % 2 == 1;
    let slot = call / 2 % slots;
    let first = call / 2 / slots;
    let index = numbering.index(slot);
    if is_opposite && !modes.has_opposite(index) {
        return (0, T::identity());
    }
    let mut amplitudes = zero::<K::Element>();
    for component in 0..K::Element::COUNT {
        if first + component < modes.components {
            let amplitude = modes.amplitude(first + component, slot);
            amplitudes.set_amplitude(component, if is_opposite { amplitude.conj() } else { amplitude });
        }
    }
    let (wave, id) = modes.wave(index, if is_opposite { -1 } else { 1 }, slot);
    body.call(&mut amplitudes, wave, id)
}
