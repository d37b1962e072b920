//! Dense grids against a global array, and against theory.

use crate::common::{Dice, Suite, assert_close, assert_error};
use crate::mix_ups::{assert_mixed_up, assert_refused};
use crate::named;
use corpuscle::{
    Aggregate, All, Backend, Context, Domain, ErrorKind, Grid, Max, Merge, Mesh, Point, Result, Stencil, helper, kernel,
};
use std::f64::consts::PI;
use std::num::Wrapping;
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
    let mut sum = 0;
    let side = 2 * halo + 1;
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
    let own = indices(grid.local_ranges());
    let reach = halo as i64;
    let points = shape.iter().product::<usize>() as u64;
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

/// Weighs the points along each axis. It changes what the others read, and also what they do not.
#[kernel]
fn blend<const D: usize>(node: &mut Node, #[near] old: Stencil<u64, D>, #[id] id: u64) -> u64 {
    let mut sum = old.get([-1; D]) + 3 * old.get([2; D]);
    for axis in 0..D {
        sum = 5 * sum + old.along(axis, -2) + 7 * old.along(axis, 1);
    }
    node.code = sum;
    node.seen += id + old.get([0; D]);
    1
}

/// Takes several steps with nothing between them.
fn check_steps<const D: usize>(context: &Context, shape: [usize; D], kinds: [usize; D]) -> Result<()> {
    let domain = Domain::open([0.0; D], [1.0; D]).with_periodic(kinds.map(|kind| kind == PERIODIC));
    let mesh = Mesh::new(domain, shape).halo(2).zero_flux(kinds.map(|kind| kind == MIRRORED));
    let mut grid = Grid::<Node, D>::new(context, mesh)?;
    grid.for_each(stamp(0))?;
    let id_of = |index: [i64; D]| (0..D).rev().fold(0, |id, axis| id * shape[axis] + index[axis] as usize);
    let all = indices(shape.map(|len| 0..len as i64));
    let mut expected: Vec<_> = all.iter().map(|&index| Node { code: code(index, 0), small: 1, seen: 0 }).collect();
    for step in 0..3 {
        // The second step keeps the values of the first.
        let beyond = |axis: usize| 70 + axis as u64 + step / 2;
        for axis in (0..D).filter(|&axis| kinds[axis] == OPEN && step != 1) {
            grid.set_boundary_value(axis, Node { code: beyond(axis), small: 0, seen: 0 })?;
        }
        assert_eq!(grid.stencil(Node::CODE, blend())?, all.len() as u64);
        let old = expected.clone();
        for (id, (node, index)) in expected.iter_mut().zip(&all).enumerate() {
            let get = |offset: [i64; D]| {
                resolve(std::array::from_fn(|axis| index[axis] + offset[axis]), shape, kinds)
                    .map_or_else(beyond, |at| old[id_of(at)].code)
            };
            let along = |axis, steps| get(std::array::from_fn(|other| if other == axis { steps } else { 0 }));
            let mut sum = Wrapping(get([-1; D])) + Wrapping(3) * Wrapping(get([2; D]));
            for axis in 0..D {
                sum = Wrapping(5) * sum + Wrapping(along(axis, -2)) + Wrapping(7) * Wrapping(along(axis, 1));
            }
            node.seen = node.seen.wrapping_add(id as u64).wrapping_add(node.code);
            node.code = sum.0;
        }
    }
    for (index, node) in grid.entries()? {
        assert_eq!(node, expected[id_of(index)], "{index:?} of {shape:?} with {kinds:?}");
    }
    Ok(())
}

fn steps_match_a_global_array(context: &Context) -> Result<()> {
    for kinds in indices([0..3, 0..3]) {
        for shape in [[2, 1], [2, 2], [3, 91], [61, 23]] {
            check_steps(context, shape, kinds.map(|kind| kind as usize))?;
        }
    }
    check_steps(context, [13, 9, 18], [PERIODIC; 3])?;
    check_steps(context, [13, 9, 17], [OPEN, PERIODIC, MIRRORED])?;
    if context.backend() == Backend::Cuda {
        // A GPU's threads take several points only in a large grid.
        check_steps(context, [130, 99, 111], [PERIODIC, OPEN, MIRRORED])?;
        check_steps(context, [1201, 1003], [MIRRORED, PERIODIC])?;
    }
    Ok(())
}

/// On a GPU the stencil itself has no need of the copies.
fn a_stencil_leaves_the_halo_current(context: &Context) -> Result<()> {
    let shape = torus().shape();
    let mut grid = Grid::<Node, 2>::new(context, torus())?;
    for round in 0..2 {
        grid.for_each(stamp(round))?;
        grid.for_each_ghost(add_to_code(1 << 50))?;
        let all = indices(shape.map(|len| 0..len as i64));
        let sum = all.iter().map(|&index| code(index, round)).sum::<u64>();
        assert_eq!(grid.stencil(Node::CODE, code_above())?, sum);
        if round == 1 {
            grid.for_each_ghost(add_to_code(0))?;
        }
        grid.ghost_put(Merge::Max, Node::CODE)?;
        grid.entries()?.for_each(|(index, node)| assert_eq!(node.code, code(index, round), "{index:?}"));
    }
    Ok(())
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
    let mut first = Grid::<Node, 2>::new(context, mesh)?;
    let mut second = Grid::<Node, 2>::new(context, mesh.halo(2))?;
    first.for_each_in([2..5, 3..14], one_each())?;
    assert_eq!((first.reduce(seen())?, first.reduce_in([0..3, 0..5], seen())?), (33, 2));
    second.for_each(stamp(0))?;
    first.stencil_with(&mut second, Node::CODE, copy_right(2))?;
    let own = indices(first.local_ranges());
    let before = context.usage();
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

pub fn torus() -> Mesh<2> {
    Mesh::new(Domain::periodic([0.0; 2], [1.0; 2]), [24, 24])
}

/// The odd rank out, in the tests of ranks that disagree.
pub fn is_odd_one(context: &Context) -> bool {
    context.rank() == 1
}

#[kernel]
pub fn set_to<T: Aggregate + Copy>(point: &mut T, value: T) {
    *point = value;
}

/// Counts the neighbours whose first number is not this one.
#[kernel]
pub fn strangers<const N: usize>(_: &[u64; N], #[near] around: Stencil<[u64; N], 2>, expected: u64) -> u64 {
    let mut count = 0;
    for axis in 0..2 {
        count += (around.along(axis, -1)[0] != expected) as u64 + (around.along(axis, 1)[0] != expected) as u64;
    }
    count
}

/// Before the halos are planned, and when they are stale again.
fn check_mixed_up_stencils<const N: usize>(context: &Context) -> Result<()> {
    let mut first = Grid::<[u64; 1], 2>::new(context, torus())?;
    let mut second = Grid::<[u64; N], 2>::new(context, torus())?;
    for mark in [10, 20] {
        first.for_each(set_to([mark]))?;
        second.for_each(set_to([mark + 1; N]))?;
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

fn mixed_up_dense_grids(context: &Context) -> Result<()> {
    check_mixed_up_stencils::<1>(context)?;
    check_mixed_up_stencils::<5>(context)
}

fn mixed_up_pairs_of_grids(context: &Context) -> Result<()> {
    let new = || Grid::<Node, 2>::new(context, torus());
    let mut common = new()?;
    let mut either = [new()?, new()?];
    let own = &mut either[usize::from(is_odd_one(context))];
    assert_mixed_up(context, own.stencil_with(&mut common, Node::CODE, copy_right(1)));
    assert_mixed_up(context, common.stencil_with(own, Node::CODE, copy_right(1)));
    let with_or_without = if is_odd_one(context) {
        own.stencil_with(&mut common, Node::CODE, copy_right(1))
    } else {
        common.stencil(Node::CODE, copy_right(1))
    };
    assert_mixed_up(context, with_or_without);

    // A mistake that only one rank can see is an error on all.
    let mut coarse = Grid::<Node, 2>::new(context, Mesh::new(torus().domain(), [8, 8]))?;
    let source = if is_odd_one(context) { &mut coarse } else { &mut common };
    assert_refused(context, either[0].stencil_with(source, Node::CODE, copy_right(1)), ErrorKind::Input, "points");
    either[0].stencil_with(&mut common, Node::CODE, copy_right(1))
}

#[kernel]
fn add_to_code(node: &mut Node, more: u64) {
    node.code += more;
}

#[kernel]
fn multiply_code(node: &mut Node, factor: u64) {
    node.code *= factor;
}

fn ranks_that_differ_in_a_dense_grid(context: &Context) -> Result<()> {
    let own = if is_odd_one(context) { 2 } else { 1 };
    let domain = Domain::open([0.0; 2], [1.0; 2]);
    let mesh = Mesh::new(domain, [8, 8]);
    for own_mesh in [
        Mesh::new(domain, [8, 8 * own]),
        Mesh::new(Domain::open([0.0; 2], [own as f64; 2]), [8, 8]),
        Mesh::new(domain.with_periodic([own == 2; 2]), [8, 8]),
        mesh.halo(own),
        mesh.zero_flux([own == 2; 2]),
    ] {
        assert_refused(context, Grid::<Node, 2>::new(context, own_mesh), ErrorKind::Communication, "`Grid::new` of");
    }

    let differ = |result: Result<()>, text| assert_refused(context, result, ErrorKind::Input, text);
    let mut grid = Grid::<Node, 2>::new(context, mesh)?;
    grid.set_boundary_value(0, Node { code: own as u64, ..Node::zero() })?;
    differ(grid.stencil(Node::CODE, copy_right(1)), "boundary conditions of `stencil`");
    grid.set_boundary_value(0, Node::zero())?;
    grid.stencil(Node::CODE, copy_right(1))?;

    // Only one rank has a kernel, then each has its own, and then they differ in its argument.
    if is_odd_one(context) {
        grid.set_boundary_kernel(1, multiply_code(1))?;
    }
    differ(grid.ghost_get(Node::CODE), "the ranks differ in");
    if !is_odd_one(context) {
        grid.set_boundary_kernel(1, add_to_code(1))?;
    }
    differ(grid.ghost_get(Node::CODE), "boundary conditions of `ghost_get`");
    grid.set_boundary_kernel(1, add_to_code(own as u64))?;
    differ(grid.ghost_get(Node::CODE), "boundary conditions of `ghost_get`");
    grid.set_boundary_kernel(1, add_to_code(1))?;

    let got = if is_odd_one(context) { grid.ghost_get(Node::SMALL) } else { grid.ghost_get(Node::SEEN) };
    differ(got, "the properties of `ghost_get`");
    grid.for_each_ghost(one_each())?;
    differ(grid.ghost_put(if is_odd_one(context) { Merge::Max } else { Merge::Add }, Node::SEEN), "the rule");
    Ok(())
}

#[kernel]
fn set_small(node: &mut Node, value: u8) {
    node.small = value;
}

#[kernel]
fn code_from_small(node: &mut Node) {
    node.code = 12 / node.small as u64;
}

#[kernel]
fn code_above(_: &Node, #[near] around: Stencil<u64, 2>) -> u64 {
    around.get([0, 1])
}

/// The kernel makes the 6 codes beyond a face from a property that the stencil does not read.
fn a_boundary_kernel_follows_what_it_reads(context: &Context) -> Result<()> {
    let mesh = Mesh::new(Domain::periodic([0.0; 2], [1.0; 2]), [6, 9]).zero_flux([false, true]);
    let mut grid = Grid::<Node, 2>::new(context, mesh)?;
    grid.set_boundary_kernel(1, code_from_small())?;
    for small in [1, 2] {
        grid.for_each(set_small(small))?;
        assert_eq!(grid.stencil(Node::CODE, code_above())?, 6 * 12 / u64::from(small));
    }
    // That property's halo may have been refreshed without the codes.
    grid.for_each(set_small(3))?;
    grid.ghost_get(Node::SMALL)?;
    assert_eq!(grid.stencil(Node::CODE, code_above())?, 6 * 4);

    // A halo that the kernel has failed to finish never counts as current.
    grid.for_each(set_small(0))?;
    for _ in 0..2 {
        assert_error(grid.stencil(Node::CODE, code_above()), ErrorKind::Kernel, "division by zero");
    }
    Ok(())
}

#[kernel]
fn reach(_: &Node, #[near] around: Stencil<u64, 2>, offset: [i64; 2], only_asks: bool) -> u64 {
    if only_asks { around.exists(offset) as u64 } else { around.get(offset) }
}

/// Even where the rows that it would read are stored, and whatever the halo of the grid that is written.
fn a_stencil_cannot_reach_beyond_the_halo(context: &Context) -> Result<()> {
    let mut source = Grid::<Node, 2>::new(context, torus().halo(2))?;
    let mut target = Grid::<Node, 2>::new(context, torus().halo(5))?;
    for only_asks in [false, true] {
        target.stencil_with(&mut source, Node::CODE, reach([-2, 2], only_asks))?;
        for offset in [[3, 0], [-3, 0], [0, 3], [1 << 32, 0], [0, i64::MIN]] {
            let outcome = target.stencil_with(&mut source, Node::CODE, reach(offset, only_asks));
            assert_error(outcome, ErrorKind::Kernel, "is beyond the halo of 2");
        }
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            halos_match_a_global_array,
            steps_match_a_global_array,
            a_stencil_leaves_the_halo_current,
            the_laplacian_converges_at_second_order,
            sub_boxes_swaps_and_traffic,
            grid_mistakes_are_named,
            mixed_up_dense_grids,
            mixed_up_pairs_of_grids,
            ranks_that_differ_in_a_dense_grid,
            a_boundary_kernel_follows_what_it_reads,
            a_stencil_cannot_reach_beyond_the_halo
        ],
    );
}
