//! Hilbert's curve, which puts points in an order in which those near each other are mostly so in space too.
//!
//! Each *digit* of a point's key picks one of eight cubes within the last, and a *word* holds 21 digits. One word tells
//! most points apart. Further words are computed only where it does not, so a far stray or a vast box costs little. Points
//! that no word tells apart go by their ids. Thus the order of any two is the same on every rank.

use crate::backend::{Device, Work};
use crate::error::Result;
use crate::math::{Max, Vec3};
use crate::parallel::{SortByKeys, exponent_above};
use crate::storage::{Distinct, View};
use corpuscle_macros::{Aggregate, helper, kernel};
use std::sync::Arc;

pub(super) const DIGITS_PER_WORD: u32 = 21;
/// They resolve 1e-50 of the distance from the origin to the farthest point.
pub(super) const POSITION_WORDS: u32 = 8;

/// For each way that the curve can lie in a cube, and each eighth of that, its digit plus 8 times the way in that eighth.
const STEPS: [u8; 192] = steps();

/// A way is the corner at which the curve enters, and the axis along which it leaves (Hamilton, Dalhousie CS-2006-07).
const fn steps() -> [u8; 192] {
    const fn rotated_left(corner: usize, by: usize) -> usize {
        (corner << (by % 3) | corner >> (3 - by % 3)) & 7
    }
    const fn gray_code(number: usize) -> usize {
        number ^ number >> 1
    }
    let mut steps = [0; 192];
    let mut k = 0;
    while k < steps.len() {
        let entry = k / 8 % 8;
        let axis = k / 64;
        let digit = k % 8;
        let eighth = rotated_left(gray_code(digit), axis + 1) ^ entry;
        let inner_entry = if digit == 0 { 0 } else { gray_code((digit - 1) & !1) };
        let inner_axis = if digit == 0 { 0 } else { ((digit - 1) | 1).trailing_ones() as usize };
        let way = 8 * ((axis + inner_axis + 1) % 3) + (entry ^ rotated_left(inner_entry, axis + 1));
        steps[k - digit + eighth] = (8 * way + digit) as u8;
        k += 1;
    }
    steps
}

/// The curve through a cube around the origin. It repeats outside that.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Curve {
    /// The inverse of the cube's side, which is a power of two, so that all arithmetic on positions is exact.
    scale: f64,
}

impl Curve {
    /// For points whose coordinates go up to `farthest`, and their periodic images next door.
    pub fn around(farthest: f64) -> Self {
        let exponent = (exponent_above(farthest.max(0.0)) + 2).clamp(-1000, 1000);
        Self { scale: f64::from_bits(((1023 - exponent) as u64) << 52) }
    }
}

#[helper]
impl Curve {
    pub(super) fn word(&self, position: Vec3, word: u32) -> u64 {
        const CELLS: f64 = (1 << DIGITS_PER_WORD) as f64;
        let magnification = f64::from_bits(((1023 + DIGITS_PER_WORD * (word + 1)) as u64) << 52);
        let mut cell = [0; 3];
        for axis in 0..3 {
            let whole = (position[axis] * self.scale * magnification).floor();
            cell[axis] = (whole - (whole / CELLS).floor() * CELLS) as u32;
            // The origin is the middle of the cube.
            cell[axis] ^= ((word == 0) as u32) << (DIGITS_PER_WORD - 1);
        }
        let mut key = 0;
        let mut way = 0;
        #[unroll(3)]
        for level in (0..DIGITS_PER_WORD).rev() {
            let eighth = cell[0] >> level & 1 | (cell[1] >> level & 1) << 1 | (cell[2] >> level & 1) << 2;
            let step = STEPS[(way + eighth) as usize] as u32;
            key = key << 3 | (step & 7) as u64;
            way = step & !7;
        }
        key
    }
}

#[kernel(index)]
pub(crate) fn farthest_coordinate(row: usize, positions: &View<Vec3>) -> Max<f64> {
    let position = positions.at(row);
    Max(position[0].abs().max(position[1].abs()).max(position[2].abs()))
}

#[kernel(index)]
fn word_of(row: usize, curve: Curve, positions: &View<Vec3>, word: u32) -> u64 {
    curve.word(positions.at(row), word)
}

#[kernel(index)]
pub(super) fn id_of(row: usize, ids: &View<u64>) -> u64 {
    ids.at(row)
}

/// Whether a point and the next have the same first word, and whether they differ although so many `words` do not.
#[kernel(index)]
fn compare_with_next(
    place: usize,
    curve: Curve,
    positions: &View<Vec3>,
    order: &View<u32>,
    first_words: &View<u64>,
    words: u32,
) -> (bool, bool) {
    if first_words.at(place) != first_words.at(place + 1) {
        return (false, false);
    }
    let point = positions.at(order.at(place) as usize);
    let next = positions.at(order.at(place + 1) as usize);
    let mut is_unresolved = point[0] != next[0] || point[1] != next[1] || point[2] != next[2];
    for word in 1..words {
        is_unresolved = is_unresolved && curve.word(point, word) == curve.word(next, word);
    }
    (true, is_unresolved)
}

/// Sorts points along a curve.
pub(crate) struct CurveSort {
    pub by_keys: SortByKeys,
    device: Arc<Device>,
}

impl CurveSort {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { by_keys: SortByKeys::new(device), device: device.clone() }
    }

    /// Returns the order of the first `count` points. The keys of `by_keys` are then their first words.
    pub fn sort(&mut self, curve: Curve, count: usize, positions: &View<Vec3>, ids: &View<u64>) -> Result<&Distinct> {
        let sort = &mut self.by_keys;
        sort.begin(count, word_of(curve, positions, 0))?;
        let mut words = 1;
        while words < POSITION_WORDS {
            let (has_ties, is_unresolved) = self.device.run(
                Work::heavy(count.saturating_sub(1)),
                compare_with_next(curve, positions, &sort.order().view(), &sort.keys().view(), words),
            )?;
            // The first sort has left out the ids, so any tie calls for a second.
            if !(is_unresolved || has_ties && words == 1) {
                break;
            }
            words *= 2;
            sort.begin(count, id_of(ids))?;
            for word in (0..words).rev() {
                sort.sort_again(word_of(curve, positions, word))?;
            }
        }
        Ok(sort.order())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_curve_goes_from_each_cell_to_one_beside_it() {
        let curve = Curve::around(3.0);
        let cell = |k: i32| Vec3::new(f64::from(k % 16 - 8), f64::from(k / 16 % 16 - 8), f64::from(k / 256 - 8));
        let mut cells: Vec<_> = (0..4096).map(cell).collect();
        cells.sort_by_key(|&cell| curve.word(cell, 0));
        assert!(cells.windows(2).all(|pair| (pair[0] - pair[1]).norm() == 1.0));
    }
}
