//! Sparse grids against a map of their points.

use crate::common::{Dice, Suite, assert_error};
use crate::grids::{MIRRORED, PERIODIC, indices, is_odd_one, resolve, set_to, strangers, torus};
use crate::mix_ups::{assert_mixed_up, assert_refused};
use crate::named;
use corpuscle::{
    Aggregate, All, Context, Domain, ErrorKind, Grid, Merge, Mesh, Point, Result, SparseGrid, Stencil, Vector, View,
    helper, kernel,
};
use std::collections::HashMap;

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct Spot {
    pub level: i64,
    pub weight: f64,
}

pub const BACKGROUND: Spot = Spot { level: -7, weight: 0.5 };

#[kernel(index)]
pub fn listed<const D: usize>(k: usize, spots: &View<([i64; D], Spot)>) -> (bool, [i64; D], Spot) {
    let (index, spot) = spots.get(k);
    (spot.level % 5 != 0, index, spot)
}

#[helper]
fn is_chosen<const D: usize>(index: [i64; D], salt: i64) -> bool {
    (index[0] / 3 + index[D - 1] / 8 + salt) % 3 == 0
}

#[kernel]
fn raise<const D: usize>(spot: &mut Spot, #[index] point: Point<D>, salt: i64) -> bool {
    spot.level += 100;
    is_chosen(point.index, salt)
}

#[kernel]
fn stays<const D: usize>(_: &Spot, #[index] point: Point<D>, salt: i64) -> bool {
    !is_chosen(point.index, salt)
}

/// Reads the corners, edges and faces of the halo around its point, and replaces what the others are reading.
#[kernel]
fn look<const D: usize>(spot: &mut Spot, #[near] old: Stencil<i64, D>, halo: i64) -> u64 {
    let mut sum = 0;
    for number in 0..3_i64.pow(D as u32) {
        let mut offset = [0; D];
        for axis in 0..D {
            offset[axis] = (number / 3_i64.pow(axis as u32) % 3 - 1) * halo;
        }
        sum += (old.get(offset) + 1000 * old.exists(offset) as i64) * (number + 1);
    }
    spot.level = sum % 100_003;
    1
}

pub fn all_points<const D: usize>(
    context: &Context,
    grid: &mut SparseGrid<Spot, D>,
) -> Result<HashMap<[i64; D], Spot>> {
    let all = context.broadcast_vector(0, &context.gather_vector(0, &grid.entries()?.collect::<Vector<_>>())?)?;
    assert_eq!(all.len() as u64, grid.count()?);
    Ok(all.iter()?.collect())
}

fn merged(rule: Merge, old: Spot, new: Spot) -> Spot {
    match rule {
        Merge::Add => Spot { level: old.level + new.level, weight: old.weight + new.weight },
        Merge::Min => Spot { level: old.level.min(new.level), weight: old.weight.min(new.weight) },
        Merge::Max => Spot { level: old.level.max(new.level), weight: old.weight.max(new.weight) },
        _ => new,
    }
}

fn check<const D: usize>(context: &Context, seed: u64, longest: usize) -> Result<()> {
    let dice = &mut Dice::new(seed);
    let shape = [(); D].map(|()| 1 + dice.below(longest));
    let kinds = [(); D].map(|()| dice.below(3));
    let halo = [1, 2, 8][dice.below(3)];
    let domain = Domain::open([0.0; D], [1.0; D]).with_periodic(kinds.map(|kind| kind == PERIODIC));
    let mesh = Mesh::new(domain, shape).halo(halo).zero_flux(kinds.map(|kind| kind == MIRRORED));
    let mut grid = SparseGrid::new(context, mesh, BACKGROUND)?;
    let mut model = HashMap::<[i64; D], Spot>::new();
    for round in 0..6 {
        let salt = dice.below(3) as i64;
        match if round == 0 { 0 } else { dice.below(4) } {
            0 => {
                let rule = [Merge::Add, Merge::Min, Merge::Max, Merge::Replace][dice.below(4)];
                let places: Vec<_> =
                    (0..12).map(|_| shape.map(|len| [0, len - 1, dice.below(len)][dice.below(3)] as i64)).collect();
                let spot = |_| {
                    (places[dice.below(12)], Spot { level: dice.below(99) as i64, weight: dice.between(-1.0, 1.0) })
                };
                let spots = (0..40).map(spot).collect::<Vec<_>>();
                let first = |rank| 40 * rank / context.ranks();
                let on_device = Vector::from_slice(context, &spots)?;
                grid.insert(
                    rule,
                    first(context.rank())..first(context.rank() + 1),
                    listed(&*on_device.to_kernel(All)?),
                )?;
                for (index, new) in spots.into_iter().filter(|(_, spot)| spot.level % 5 != 0) {
                    model.entry(index).and_modify(|old| *old = merged(rule, *old, new)).or_insert(new);
                }
            }
            1 => {
                let ranges = shape.map(|len| dice.below(len) as i64 / 2..1 + dice.below(len) as i64);
                let before = model.len();
                let added = grid.fill(ranges.clone(), raise(salt))?;
                indices(ranges)
                    .into_iter()
                    .filter(|&index| is_chosen(index, salt))
                    .for_each(|index| model.entry(index).or_insert(BACKGROUND).level += 100);
                assert_eq!(added as usize, model.len() - before);
            }
            2 => assert_eq!(
                grid.retain(stays(salt))?,
                model.extract_if(|&index, _| is_chosen(index, salt)).count() as u64
            ),
            _ => drop(grid.balance(1.0)?),
        }
        for _ in 0..2 {
            assert_eq!(grid.stencil(Spot::LEVEL, look(halo as i64))?, model.len() as u64);
            let old = model.clone();
            let offsets = indices([(); D].map(|()| -1..2));
            for (index, spot) in &mut model {
                let at = |offset: &[i64; D]| {
                    resolve(std::array::from_fn(|axis| index[axis] + offset[axis] * halo as i64), shape, kinds)
                };
                let seen = |offset| {
                    at(offset).ok().and_then(|at| old.get(&at)).map_or(BACKGROUND.level, |spot| spot.level + 1000)
                };
                spot.level =
                    offsets.iter().zip(1..).map(|(offset, weight)| seen(offset) * weight).sum::<i64>() % 100_003;
            }
        }
        assert_eq!(all_points(context, &mut grid)?, model, "seed {seed}, round {round}, {mesh:?}");
        let blocks: std::collections::HashSet<_> = model.keys().map(|index| index.map(|along| along / 8)).collect();
        assert_eq!(context.all_reduce(grid.local_blocks())?, blocks.len());
    }
    Ok(())
}

fn sparse_grids_match_a_map(context: &Context) -> Result<()> {
    (0..8).try_for_each(|seed| check::<2>(context, seed, 50))?;
    (8..12).try_for_each(|seed| check::<3>(context, seed, 26))
}

fn a_vast_grid_costs_only_its_blocks(context: &Context) -> Result<()> {
    let before = context.usage().device_bytes;
    let mesh = Mesh::new(Domain::periodic([0.0; 3], [1.0; 3]), [900_000; 3]);
    let mut grid = SparseGrid::new(context, mesh, BACKGROUND)?;
    grid.fill([0..96, 0..64, 0..8], raise(0))?;
    assert_eq!(grid.balance(1.1)?, context.ranks() as f64);
    assert!(grid.balance(2.0)? < 1.2 && grid.stencil(Spot::LEVEL, look(1))? == 33 * 64 * 8);
    assert!(context.usage().device_bytes - before < 4 << 20);
    let outside = Vector::from_slice(context, &[([3, 900_000, 0], Spot { level: 1, weight: 0.0 })])?;
    let calls = 0..usize::from(context.rank() == 0);
    assert_error(
        grid.insert(Merge::Add, calls, listed(&*outside.to_kernel(All)?)),
        ErrorKind::Kernel,
        "index 900000 is out of bounds for length 900000 along axis 1",
    );
    assert_error(grid.fill([-1..1, 0..1, 0..1], raise(0)), ErrorKind::Input, "along axis 0");
    assert_eq!(grid.count()?, 33 * 64 * 8);
    assert_error(grid.stencil(Spot::LEVEL, look(2)), ErrorKind::Kernel, "beyond the halo of 1");
    assert_error(SparseGrid::new(context, mesh.halo(9), BACKGROUND), ErrorKind::Input, "limit of 8");
    Ok(())
}

fn check_mixed_up_stencils<const N: usize>(context: &Context) -> Result<()> {
    let mut first = SparseGrid::new(context, torus(), [0_u64; 1])?;
    let mut second = SparseGrid::new(context, torus(), [0_u64; N])?;
    for mark in [10, 20] {
        first.fill([0..24, 0..24], set_to([mark]))?;
        second.fill([0..24, 0..24], set_to([mark + 1; N]))?;
        for takes_first in [!is_odd_one(context), is_odd_one(context)] {
            let outcome = if takes_first {
                first.stencil(All, strangers(mark))
            } else {
                second.stencil(All, strangers(mark + 1))
            };
            assert_mixed_up(context, outcome);
        }
        assert_eq!(first.stencil(All, strangers(mark))?, 0);
        assert_eq!(second.stencil(All, strangers(mark + 1))?, 0);
    }
    Ok(())
}

fn mixed_up_sparse_grids(context: &Context) -> Result<()> {
    check_mixed_up_stencils::<1>(context)?;
    check_mixed_up_stencils::<5>(context)?;
    let mut sparse = SparseGrid::new(context, torus(), [0_u64; 1])?;
    let mut dense = Grid::<[u64; 1], 2>::new(context, torus())?;
    let outcome =
        if is_odd_one(context) { sparse.stencil(All, strangers(0)) } else { dense.stencil(All, strangers(0)) };
    assert_mixed_up(context, outcome);
    Ok(())
}

fn ranks_that_differ_in_a_sparse_grid(context: &Context) -> Result<()> {
    let own = if is_odd_one(context) { 2 } else { 1 };
    let differ = |result: Result<()>, text| assert_refused(context, result, ErrorKind::Input, text);
    let with_own_halo = SparseGrid::new(context, torus().halo(own as usize), BACKGROUND);
    assert_refused(context, with_own_halo, ErrorKind::Communication, "`SparseGrid::new` of");
    differ(SparseGrid::new(context, torus(), Spot { level: own, ..BACKGROUND }).map(drop), "the background");

    let mut grid = SparseGrid::new(context, torus(), BACKGROUND)?;
    let spots = Vector::from_slice(context, &[([3, 3], Spot { level: 1, weight: 0.0 })])?;
    let rule = if is_odd_one(context) { Merge::Max } else { Merge::Add };
    differ(grid.insert(rule, 0..1, listed(&*spots.to_kernel(All)?)), "the rule of an insertion");
    differ(grid.fill([0..own, 0..24], raise(0)).map(drop), "the box of `fill`");
    differ(grid.fill([0..24 * own, 0..24], raise(0)).map(drop), "0..48 is out of bounds");
    differ(grid.balance(own as f64).map(drop), "the same on all ranks");
    assert!(grid.count()? == 0 || context.ranks() == 1);
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            sparse_grids_match_a_map,
            a_vast_grid_costs_only_its_blocks,
            mixed_up_sparse_grids,
            ranks_that_differ_in_a_sparse_grid
        ],
    );
}
