//! The splitting, the spline and the spacing that an accuracy needs.
//!
//! Both errors are those of the force on a particle, as a root mean square, among charges at random places. That of the cutoff
//! is Kolafa and Perram's. That of the mesh is an integral over the wave vectors, of what their aliases add.

use corpuscle::Real;
use serde::{Deserialize, Serialize};
use std::f64::consts::{FRAC_1_SQRT_2, PI, TAU};

/// The samples along each wave vector, and the longest one in units of the splitting.
const SAMPLES: usize = 48;
const LONGEST_WAVE_VECTOR: f64 = 12.0;
/// A point of the mesh costs about as much as so many points of a particle's spline.
const COST_OF_A_POINT: f64 = 25.0;

/// What the errors depend on.
#[derive(Clone, Copy)]
pub(super) struct Charges {
    pub count: f64,
    pub volume: f64,
    pub sum_of_squares: f64,
    pub sum_of_fourth_powers: f64,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(super) struct Tuning {
    pub splitting: f64,
    /// The points of the spline along each axis. It is even, so that no mode vanishes on the mesh.
    pub order: usize,
    pub widest_spacing: f64,
}

fn square(x: f64) -> f64 {
    x * x
}

impl Charges {
    /// Both errors grow about in proportion to it.
    pub fn strength(self) -> f64 {
        self.sum_of_squares / (self.count * self.volume).sqrt()
    }

    fn splitting_for(self, cutoff: f64, error: f64) -> f64 {
        let unscreened = 2.0 * self.strength() / cutoff.sqrt();
        // The estimate holds only for a cutoff well beyond the screening.
        Real::ln(unscreened / error).max(4.0).sqrt() / cutoff
    }

    fn error_of_mesh(self, Tuning { splitting, order, widest_spacing }: Tuning) -> f64 {
        let period = TAU / widest_spacing;
        let step = LONGEST_WAVE_VECTOR * splitting / SAMPLES as f64;
        let mut between_pairs = 0.0;
        let mut on_itself = 0.0;
        for along in (0..SAMPLES).map(|k| (k as f64 + 0.5) * step) {
            let aliases = [-1.0, 1.0, -2.0, 2.0].map(|turns| along + turns * period);
            let heights = aliases.map(|alias| Real::powi(along / alias, order as i32));
            let own_weight = (1.0 + heights.iter().sum::<f64>()).recip();
            for across in (0..SAMPLES).map(|k| (k as f64 + 0.5) * step) {
                let k_square = square(along) + square(across);
                let green = 4.0 * PI * Real::exp(-k_square / square(2.0 * splitting)) / k_square;
                let measure = 2.0 * step * across * step / square(TAU);
                if 2.0 * along >= period {
                    between_pairs += measure * square(green) * k_square;
                    continue;
                }
                // What the three axes take from the mode itself adds up with one sign.
                let mut amiss = 3.0 * k_square * square(1.0 - square(own_weight));
                for (alias, height) in aliases.into_iter().zip(heights) {
                    amiss += square(height * own_weight) * (k_square + square(alias) + square(across));
                }
                between_pairs += measure * square(green) * amiss;
                on_itself += measure * green * period * (heights[0] + heights[1]) * own_weight;
            }
        }
        let of_pairs = square(self.sum_of_squares) / self.volume * between_pairs;
        let of_itself = 0.5 * self.sum_of_fourth_powers * square(on_itself);
        (3.0 * (of_pairs + of_itself) / self.count).sqrt()
    }

    fn coarsest_mesh(self, splitting: f64, order: usize, error: f64) -> Tuning {
        let with = |widest_spacing| Tuning { splitting, order, widest_spacing };
        let mut good = 1e-4 / splitting;
        let mut bad = 1.0 / splitting;
        for _ in 0..16 {
            let middle = (good * bad).sqrt();
            if self.error_of_mesh(with(middle)) <= error { good = middle } else { bad = middle }
        }
        with(good)
    }

    /// The cheapest that keeps the error of both parts together below the accuracy.
    pub fn tune(self, cutoff: f64, accuracy: f64) -> Tuning {
        let error = FRAC_1_SQRT_2 * accuracy;
        let splitting = self.splitting_for(cutoff, error);
        let cost = |Tuning { order, widest_spacing, .. }: Tuning| {
            self.count * order.pow(3) as f64 + COST_OF_A_POINT * self.volume / Real::powi(widest_spacing, 3)
        };
        let [cubic, quintic] = [4, 6].map(|order| self.coarsest_mesh(splitting, order, error));
        if cost(cubic) <= cost(quintic) { cubic } else { quintic }
    }
}
