//! Counter-based random numbers: Philox4x32-10 (Salmon et al., SC11).
//!
//! Philox scrambles a counter of 128 bits under a key of 64. The key comes from the seed and the id, and the counter is
//! the step and the number of draws so far. So no state has to be kept from one step to the next.

use corpuscle_macros::{Aggregate, helper};

/// A stream of random numbers that depends only on a seed, an id and a step, so not on threads, ranks or back end.
///
/// ```
/// use corpuscle::{Random, Vector, kernel};
///
/// #[kernel]
/// fn kick(velocity: &mut f64, #[id] id: u64, seed: u64, step: u64) {
///     *velocity += Random::new(seed, id, step).normal();
/// }
///
/// let mut velocities = Vector::from(vec![0.0; 8]);
/// velocities.for_each(kick(42, 0))?;
/// assert_eq!(velocities.get(7)?, Random::new(42, 7, 0).normal());
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Aggregate, Clone, Copy, Debug)]
pub struct Random {
    key: [u32; 2],
    draws: u64,
    step: u64,
}

const ROUNDS: i32 = 10;
const MULTIPLIERS: [u64; 2] = [0xd251_1f53, 0xcd9e_8d57];
/// The key grows by these after each round.
const KEY_INCREMENTS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];

#[helper]
fn lower_half(bits: u64) -> u32 {
    bits as u32
}

#[helper]
fn upper_half(bits: u64) -> u32 {
    (bits >> 32) as u32
}

#[helper]
fn philox(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..ROUNDS {
        let first = counter[0] as u64 * const { MULTIPLIERS[0] };
        let second = counter[2] as u64 * const { MULTIPLIERS[1] };
        counter = [
            upper_half(second) ^ counter[1] ^ key[0],
            lower_half(second),
            upper_half(first) ^ counter[3] ^ key[1],
            lower_half(first),
        ];
        key = [key[0] + const { KEY_INCREMENTS[0] }, key[1] + const { KEY_INCREMENTS[1] }];
    }
    counter
}

/// The first 64 bits that Philox gives for the counter with these two halves.
#[helper]
fn scramble(low: u64, high: u64, key: [u32; 2]) -> u64 {
    let words = philox([lower_half(low), upper_half(low), lower_half(high), upper_half(high)], key);
    ((words[1] as u64) << 32) | words[0] as u64
}

#[helper]
impl Random {
    /// The stream of one particle or point at one step.
    pub fn new(seed: u64, id: u64, step: u64) -> Self {
        // Adding the id to a scrambled seed gives each id its own key, and unrelated keys to neighbouring seeds.
        let key = scramble(seed, 0, [0, 0]) + id;
        Self { key: [lower_half(key), upper_half(key)], draws: 0, step }
    }

    /// The next 64 random bits.
    pub fn bits(&mut self) -> u64 {
        let bits = scramble(self.draws, self.step, self.key);
        self.draws += 1;
        bits
    }

    /// The next number from the uniform distribution on [0, 1).
    pub fn uniform(&mut self) -> f64 {
        let mantissa = self.bits() >> const { u64::BITS - f64::MANTISSA_DIGITS };
        mantissa as f64 / const { (1u64 << f64::MANTISSA_DIGITS) as f64 }
    }

    /// The next number from the normal distribution with mean 0 and variance 1.
    ///
    /// It costs two draws, a logarithm and a cosine. Where only the mean and the variance matter, as in the noise of
    /// dissipative particle dynamics, `(random.uniform() - 0.5) * 12.0_f64.sqrt()` is much cheaper.
    pub fn normal(&mut self) -> f64 {
        // This is the Box-Muller transform. One minus a uniform number is never 0.
        let radius = (-2.0 * (1.0 - self.uniform()).ln()).sqrt();
        radius * (std::f64::consts::TAU * self.uniform()).cos()
    }
}

#[test]
fn philox_gives_its_published_values() {
    assert_eq!(philox([0; 4], [0; 2]), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
    assert_eq!(philox([!0; 4], [!0; 2]), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
}
