//! The product of the charges' spectrum with that of a smoothed `1 / r`.

use corpuscle::fourier::Wave;
use corpuscle::numerics::Mat3;
use corpuscle::{Aggregate, Complex, Real, View, kernel};
use std::f64::consts::{PI, TAU};

#[derive(Aggregate, Clone, Copy)]
pub(super) struct Influence {
    pub shape: [i64; 3],
    /// One over the square of twice the splitting.
    pub width: f64,
    pub points: f64,
    pub volume: f64,
}

/// For each number of periods, the factor along each axis that makes up for what a deposit and an interpolation take from
/// such a wave. The splines are cubic or quintic.
pub(super) fn corrections(shape: [usize; 3], order: usize) -> Vec<[f64; 3]> {
    let correction = |periods: usize, len: usize| {
        let cosine = Real::cos(TAU * periods as f64 / len as f64);
        let damping = if order == 4 { (2.0 + cosine) / 3.0 } else { (16.0 + cosine * (13.0 + cosine)) / 30.0 };
        (damping * damping).recip()
    };
    let longest = shape.into_iter().fold(0, usize::max);
    (0..=longest / 2).map(|periods| shape.map(|len| correction(periods, len))).collect()
}

/// Turns the charge into minus the potential, whose gradient is the field. It returns the energy and the virial.
#[kernel]
pub(super) fn convolve_charge<F: Real>(
    amplitude: &mut Complex<F>,
    #[index] wave: Wave<3>,
    influence: &Influence,
    corrections: &View<[f64; 3]>,
) -> (f64, Mat3) {
    let square = wave.vector.norm_squared();
    // The points cannot tell the direction of the shortest waves.
    let is_shortest = (0..3).any(|axis| 2 * wave.index[axis].abs() == influence.shape[axis]);
    // A mode that is not stored has the energy of its opposite, which counts twice instead.
    if square == 0.0 || is_shortest || wave.index[0] < 0 {
        *amplitude = Complex::<F>::ZERO;
        return (0.0, Mat3::ZERO);
    }
    let modes = if wave.index[0] > 0 { 2.0 } else { 1.0 };
    let correction = (0..3).fold(1.0, |product, axis| product * corrections.get(wave.index[axis].abs() as usize)[axis]);
    let per_square = square.recip();
    let green = (-square * influence.width).exp() * per_square * correction;
    let gain = green * (4.0 * PI * influence.points / influence.volume);
    let energy = 0.5 * modes * gain * influence.points * amplitude.cast::<f64>().norm_squared();
    *amplitude = *amplitude * F::of(-gain);
    let stiffness = 2.0 * (per_square + influence.width);
    (energy, (Mat3::IDENTITY - Mat3::outer(wave.vector, wave.vector * stiffness)) * energy)
}
