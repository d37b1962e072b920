//! Counter-based random numbers: Philox4x32-10 (Salmon et al., SC11).

use crate::{Aggregate, helper};

/// A stream of random numbers that depends only on a seed, an id and a step, so not on threads, ranks or back end.
///
/// ```
/// use corpuscle::Random;
///
/// let mut random = Random::new(42, 7, 0);
/// let first = random.uniform();
/// assert!((0.0..1.0).contains(&first) && first != random.uniform());
/// assert_eq!(first, Random::new(42, 7, 0).uniform());
/// ```
#[derive(Aggregate, Clone, Copy, Debug)]
pub struct Random {
    key: [u32; 2],
    draws: u64,
    step: u64,
}

#[helper]
fn philox(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let low = counter[0] as u64 * 0xd251_1f53;
        let high = counter[2] as u64 * 0xcd9e_8d57;
        counter = [
            (high >> 32) as u32 ^ counter[1] ^ key[0],
            high as u32,
            (low >> 32) as u32 ^ counter[3] ^ key[1],
            low as u32,
        ];
        key = [key[0] + 0x9e37_79b9, key[1] + 0xbb67_ae85];
    }
    counter
}

#[helper]
fn words(low: u64, high: u64) -> [u32; 4] {
    [low as u32, (low >> 32) as u32, high as u32, (high >> 32) as u32]
}

#[helper]
impl Random {
    /// The stream of one particle or point at one step.
    pub fn new(seed: u64, id: u64, step: u64) -> Self {
        // Adding the id to a scrambled seed gives each id its own key, and unrelated keys to neighbouring seeds.
        let scrambled = philox(words(seed, 0), [0, 0]);
        let key = ((scrambled[1] as u64) << 32 | scrambled[0] as u64) + id;
        Self { key: [key as u32, (key >> 32) as u32], draws: 0, step }
    }

    /// The next 64 random bits.
    pub fn bits(&mut self) -> u64 {
        let block = philox(words(self.draws, self.step), self.key);
        self.draws += 1;
        (block[1] as u64) << 32 | block[0] as u64
    }

    /// The next number from the uniform distribution on [0, 1).
    pub fn uniform(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / const { (1u64 << 53) as f64 }
    }

    /// The next number from the normal distribution with mean 0 and variance 1.
    pub fn normal(&mut self) -> f64 {
        let radius = (-2.0 * (1.0 - self.uniform()).ln()).sqrt();
        radius * (std::f64::consts::TAU * self.uniform()).cos()
    }
}

#[test]
fn philox_gives_its_published_values() {
    assert_eq!(philox([0; 4], [0; 2]), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
    assert_eq!(philox([!0; 4], [!0; 2]), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
}
