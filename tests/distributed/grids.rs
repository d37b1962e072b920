//! Dense grids against a global array, and against theory.

use crate::common::{Dice, Suite, assert_close, assert_error};
use crate::named;
use corpuscle::{
    Aggregate, All, Backend, Context, Domain, ErrorKind, Grid, Max, Merge, Mesh, Point, Result, Stencil, helper, kernel,
};
use std::f64::consts::PI;
use std::ops::Range;

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
struct Node {
    code: u64,
    small: u8,
    seen: u64,
}

#[helper]
fn code<const D: usize>(index: [i64; D], round: u64) -> u64 {
    let mut code = round;
    for axis in 0..D {
        code = code.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(index[axis] as u64) ^ 0xff00;
    }
    code >> 16
}

#[kernel]
fn stamp<const D: usize>(node: &mut Node, #[index] point: Point<D>, round: u64) {
    node.code = code(point.index, round);
    node.small = 1;
}

/// Reads the whole cube around its point, and writes a property that the others are reading.
#[kernel]
fn look<const D: usize>(node: &mut Node, #[near] old: Stencil<(u64, u8), D>, halo: i64) -> u64 {
    let (mut sum, side) = (0, 2 * halo + 1);
    for number in 0..side.pow(D as u32) {
        let mut offset = [0; D];
        for axis in 0..D {
            offset[axis] = number / side.pow(axis as u32) % side - halo;
        }
        let (code, small) = old.get(offset);
        sum += (code + small as u64) * (number as u64 + 1);
    }
    node.seen = sum;
    node.code = 0;
    1
}

#[kernel]
fn one_each<const D: usize>(node: &mut Node, #[index] _point: Point<D>) {
    node.seen = 1;
}

#[kernel]
fn seen(node: &Node) -> u64 {
    node.seen
}

pub fn indices<const D: usize>(ranges: [Range<i64>; D]) -> Vec<[i64; D]> {
    let with = |all: Vec<[i64; D]>, axis: usize| {
        ranges[axis]
            .clone()
            .flat_map(|along| {
                all.iter().map(move |index| std::array::from_fn(|k| if k == axis { along } else { index[k] }))
            })
            .collect()
    };
    (0..D).fold(vec![[0; D]], with)
}

pub const PERIODIC: usize = 0;
pub const MIRRORED: usize = 1;
const OPEN: usize = 2;

/// The point that an index stands for, or the last open axis that it is beyond.
pub fn resolve<const D: usize>(mut index: [i64; D], shape: [usize; D], kinds: [usize; D]) -> Result<[i64; D], usize> {
    for axis in (0..D).rev() {
        let len = shape[axis] as i64;
        while !(0..len).contains(&index[axis]) {
            index[axis] = match (kinds[axis], index[axis] < 0) {
                (PERIODIC, is_below) => index[axis] + if is_below { len } else { -len },
                (MIRRORED, is_below) => (if is_below { -1 } else { 2 * len - 1 }) - index[axis],
                _ => return Err(axis),
            };
        }
    }
    Ok(index)
}

fn check<const D: usize>(context: &Context, shape: [usize; D], halo: usize, kinds: [usize; D]) -> Result<()> {
    let domain = Domain::open([0.0; D], [1.0; D]).with_periodic(kinds.map(|kind| kind == PERIODIC));
    let mut grid = Grid::<Node, D>::new(
        context,
        Mesh::new(domain, shape).halo(halo).zero_flux(kinds.map(|kind| kind == MIRRORED)),
    )?;
    (0..D)
        .filter(|&axis| kinds[axis] == OPEN)
        .try_for_each(|axis| grid.set_boundary_value(axis, Node { code: 70 + axis as u64, small: 0, seen: 0 }))?;
    let (own, reach, points) = (indices(grid.local_ranges()), halo as i64, shape.iter().product::<usize>() as u64);
    let offsets = indices([(); D].map(|()| -reach..reach + 1));
    for round in 0..2 {
        grid.for_each(stamp(round))?;
        assert_eq!(grid.stencil((Node::CODE, Node::SMALL), look(reach))?, points);
        for (index, found) in own.iter().zip(grid.to_vec(Node::SEEN)?) {
            let value = |offset: &[i64; D]| {
                resolve(std::array::from_fn(|axis| index[axis] + offset[axis]), shape, kinds)
                    .map_or_else(|axis| 70 + axis as u64, |at| code(at, round) + 1)
            };
            let expected = (1..)
                .zip(&offsets)
                .fold(0_u64, |sum, (weight, offset)| sum.wrapping_add(value(offset).wrapping_mul(weight)));
            assert_eq!(found, expected, "{index:?} of {shape:?} with halo {halo} and {kinds:?}");
        }
    }
    // Each point counts the halo points of all ranks that stand for it.
    grid.for_each(one_each())?;
    grid.for_each_ghost(one_each())?;
    grid.ghost_put(Merge::Add, Node::SEEN)?;
    let entries: Vec<_> = grid.entries()?.map(|(index, node)| (index, node.seen)).collect();
    assert!(entries.into_iter().eq(own.iter().copied().zip(grid.to_vec(Node::SEEN)?)));
    let boxes = context.broadcast(0, &context.gather(0, &grid.local_ranges().to_vec())?)?;
    let stored = boxes
        .iter()
        .flat_map(|own| indices::<D>(std::array::from_fn(|axis| own[axis].start - reach..own[axis].end + reach)));
    let stored: Vec<_> = stored.filter_map(|index| resolve(index, shape, kinds).ok()).collect();
    let expected = own.iter().map(|index| stored.iter().filter(|copy| *copy == index).count() as u64);
    assert!(grid.to_vec(Node::SEEN)?.into_iter().eq(expected), "{shape:?} with halo {halo} and {kinds:?}");
    Ok(())
}

fn random<const D: usize>(context: &Context, seeds: Range<u64>, longest: usize, widest: usize) -> Result<()> {
    seeds.into_iter().try_for_each(|seed| {
        let mut dice = Dice::new(seed);
        check::<D>(
            context,
            [(); D].map(|()| 1 + dice.below(longest)),
            dice.below(widest + 1),
            [(); D].map(|()| dice.below(3)),
        )
    })
}

fn halos_match_a_global_array(context: &Context) -> Result<()> {
    check(context, [8], 2, [PERIODIC])?;
    check(context, [300, 5], 1, [PERIODIC, MIRRORED])?;
    random::<1>(context, 0..12, 9, 12)?;
    random::<2>(context, 20..32, 11, 4)?;
    random::<3>(context, 40..50, 7, 2)?;
    random::<4>(context, 60..65, 4, 1)
}

#[derive(Aggregate)]
struct Sample {
    value: f64,
    laplacian: f64,
}

/// Along the axes: periodic; 3 on both faces; without flux; and one that a kernel holds at 3.
#[helper]
fn known(point: Point<4>) -> f64 {
    let [x, y, z, w] = point.position.0;
    3.0 + (2.0 * PI * x + 1.0).sin() * (PI * y).sin() * (PI * z).cos() * (PI * w).sin()
}

#[kernel]
fn sample(sample: &mut Sample, #[index] point: Point<4>) {
    sample.value = known(point);
}

#[kernel]
fn hold(sample: &mut Sample, wall: f64) {
    sample.value = 2.0 * wall - sample.value;
}

#[kernel]
fn laplacian_error(sample: &mut Sample, #[near] around: Stencil<f64, 4>) -> Max<f64> {
    let mut laplacian = 0.0;
    for axis in 0..4 {
        laplacian +=
            (around.along(axis, -1) - 2.0 * sample.value + around.along(axis, 1)) / around.spacing()[axis].powi(2);
    }
    sample.laplacian = laplacian;
    Max((laplacian + 7.0 * PI * PI * (known(around.point()) - 3.0)).abs())
}

fn the_laplacian_converges_at_second_order(context: &Context) -> Result<()> {
    let error = |n: usize| {
        let domain = Domain::open([0.0; 4], [1.0; 4]).with_periodic([true, false, false, false]);
        let mut grid = Grid::new(context, Mesh::new(domain, [n, n - 1, n, n]).zero_flux([false, false, true, true]))?;
        grid.set_boundary_value(1, Sample { value: 3.0, laplacian: 0.0 })?;
        grid.set_boundary_kernel(3, hold(3.0))?;
        grid.for_each(sample())?;
        let Max(first) = grid.stencil(Sample::VALUE, laplacian_error())?;
        // The halo is current now, so the kernel of the boundary must not apply again.
        grid.stencil(Sample::VALUE, laplacian_error()).map(|Max(again)| assert_eq!(again, first)).map(|()| first)
    };
    assert_close((error(10)? / error(20)?).log2(), 2.0, 0.1, "the order");
    Ok(())
}

#[kernel]
fn copy_right(node: &mut Node, #[near] old: Stencil<u64, 2>, steps: i64) {
    node.seen = old.get([0, steps]);
}

fn sub_boxes_swaps_and_traffic(context: &Context) -> Result<()> {
    let mesh = Mesh::new(Domain::periodic([0.0; 2], [1.0; 2]), [9, 14]);
    let (mut first, mut second) = (Grid::<Node, 2>::new(context, mesh)?, Grid::<Node, 2>::new(context, mesh.halo(2))?);
    first.for_each_in([2..5, 3..14], one_each())?;
    assert_eq!((first.reduce(seen())?, first.reduce_in([0..3, 0..5], seen())?), (33, 2));
    second.for_each(stamp(0))?;
    first.stencil_with(&mut second, Node::CODE, copy_right(2))?;
    let (own, before) = (indices(first.local_ranges()), context.usage());
    // The halo is current, so nothing moves.
    first.stencil_with(&mut second, Node::CODE, copy_right(-2))?;
    std::mem::swap(&mut first, &mut second);
    assert_eq!(context.usage(), before);
    assert!(second.to_vec(Node::SEEN)?.into_iter().eq(own.iter().map(|&[i, j]| code([i, (j + 12) % 14], 0))));
    // One rank changes its points alone.
    if context.rank() == 0 {
        first.upload(Node::CODE, &vec![5; own.len()])?;
    }
    let before = context.usage().bytes_to_device;
    first.stencil(Node::CODE, copy_right(1))?;
    let halo_points =
        first.local_ranges().iter().map(|range| (range.end - range.start + 4) as usize).product::<usize>() - own.len();
    assert!(context.usage().bytes_to_device - before <= 8 * halo_points as u64 || context.backend() == Backend::Cpu);
    let codes: u64 = first.to_vec(Node::CODE)?.iter().sum();
    assert_eq!(first.reduce(seen())?, context.all_reduce(codes)?);
    Ok(())
}

fn grid_mistakes_are_named(context: &Context) -> Result<()> {
    let mesh = Mesh::new(Domain::periodic([0.0; 2], [1.0; 2]), [8, 8]);
    let mut grid = Grid::<Node, 2>::new(context, mesh)?;
    assert_error(
        grid.reduce_in([0..8, 0..9], seen()),
        ErrorKind::Input,
        "0..9 is out of bounds for length 8 along axis 1",
    );
    assert_error(grid.set_boundary_value(0, Node::zero()), ErrorKind::Input, "axis 0 is not open");
    assert_error(grid.upload(Node::SMALL, &[0; 65]), ErrorKind::Input, "65 values cannot fill");
    assert_error(grid.ghost_put(Merge::Add, All), ErrorKind::Input, "no current `code`");
    let mut other = Grid::<Node, 2>::new(context, Mesh::new(mesh.domain(), [8, 9]))?;
    assert_error(grid.stencil_with(&mut other, Node::CODE, copy_right(0)), ErrorKind::Input, "different points");
    assert_error(
        Grid::<Node, 2>::new(context, Mesh::new(mesh.domain(), [8, 0])),
        ErrorKind::Input,
        "0 points along axis 1",
    );
    assert_error(
        Grid::<Node, 2>::new(context, Mesh::new(mesh.domain(), [1 << 20; 2])),
        ErrorKind::Input,
        "over the limit",
    );
    let beyond = grid.stencil(Node::CODE, copy_right(-2)).and(context.barrier()).and(grid.reduce(seen()));
    assert_error(beyond, ErrorKind::Kernel, "kernel `copy_right`: the offset -2 along axis 1 is beyond the halo of 1");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            halos_match_a_global_array,
            the_laplacian_converges_at_second_order,
            sub_boxes_swaps_and_traffic,
            grid_mistakes_are_named
        ],
    );
}
