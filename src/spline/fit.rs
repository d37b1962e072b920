//! The cubic spline through evenly spaced samples. Lengths are in units of the spacing.

/// Fewer samples do not fix a cubic.
pub(super) const FEWEST_SAMPLES: usize = 4;

/// The coefficients of the cubic on each interval, from the constant term on, in the distance from its start.
pub(super) fn smooth_cubics(samples: &[f64]) -> Vec<[f64; 4]> {
    let curvatures = curvatures(samples);
    (0..samples.len() - 1)
        .map(move |k| {
            let slope = samples[k + 1] - samples[k] - (2.0 * curvatures[k] + curvatures[k + 1]) / 6.0;
            [samples[k], slope, curvatures[k] / 2.0, (curvatures[k + 1] - curvatures[k]) / 6.0]
        })
        .collect()
}

/// The same for Hermite's cubics, whose slope at a sample is a central difference of as many as five.
pub(super) fn local_cubics(samples: &[f64]) -> Vec<[f64; 4]> {
    let last = samples.len() - 1;
    let slope = |k: usize| match k.min(last - k) {
        0 => samples[k.max(1)] - samples[k.max(1) - 1],
        1 => 0.5 * (samples[k + 1] - samples[k - 1]),
        _ => (8.0 * (samples[k + 1] - samples[k - 1]) - (samples[k + 2] - samples[k - 2])) / 12.0,
    };
    let cubic = |k: usize| {
        let rise = samples[k + 1] - samples[k];
        [samples[k], slope(k), 3.0 * rise - 2.0 * slope(k) - slope(k + 1), slope(k) + slope(k + 1) - 2.0 * rise]
    };
    (0..last).map(cubic).collect()
}

/// The second derivative `c` at each sample.
///
/// A continuous slope needs `c[k - 1] + 4 c[k] + c[k + 1]` to be 6 times the second difference of the samples. The ends are
/// "not a knot": one cubic spans the first two intervals, and one the last two. That makes `c` the second difference itself
/// at the samples next to the ends, and leaves a tridiagonal system between those.
fn curvatures(samples: &[f64]) -> Vec<f64> {
    let last = samples.len() - 1;
    let second_difference = |k: usize| (samples[k + 1] - samples[k]) - (samples[k] - samples[k - 1]);
    let mut curvatures = vec![0.0; samples.len()];
    curvatures[1] = second_difference(1);
    curvatures[last - 1] = second_difference(last - 1);

    // After the elimination, `c[k]` is `curvatures[k] - couplings[k] * c[k + 1]`.
    let mut couplings = vec![0.0; samples.len()];
    for k in 2..last - 1 {
        couplings[k] = 1.0 / (4.0 - couplings[k - 1]);
        curvatures[k] = (6.0 * second_difference(k) - curvatures[k - 1]) * couplings[k];
    }
    for k in (2..last - 1).rev() {
        curvatures[k] -= couplings[k] * curvatures[k + 1];
    }

    curvatures[0] = 2.0 * curvatures[1] - curvatures[2];
    curvatures[last] = 2.0 * curvatures[last - 1] - curvatures[last - 2];
    curvatures
}
