//! Particles and grids on every back end, in one process and under mpirun.

#[path = "../common/mod.rs"]
mod common;

mod additions;
mod beads;
mod boundaries;
mod box_changes;
mod checkpoints;
mod clouds;
mod columns;
mod composition;
mod counts;
mod dots;
mod dynamics;
mod edges;
mod faces;
mod failures;
mod far_field;
mod fourier;
mod ghosts;
mod grid_boxes;
mod grids;
mod histograms;
mod images;
mod marks;
mod meshfree;
mod messages;
mod mix_ups;
mod mixed_precision;
mod molecules;
mod nearest;
mod neighbors;
mod overlap;
mod pair_data;
mod pair_loops;
mod population;
mod resolution;
mod second_format;
mod solvers;
mod sparse;
mod splines;
mod supplied;
#[cfg(all(feature = "dlpack", feature = "approx"))]
mod tensors;
mod transfers;
mod tuples;
mod uneven;
mod walls;

fn main() -> std::process::ExitCode {
    let mut suite = common::Suite::default();
    boundaries::add(&mut suite);
    neighbors::add(&mut suite);
    pair_loops::add(&mut suite);
    composition::add(&mut suite);
    mixed_precision::add(&mut suite);
    additions::add(&mut suite);
    uneven::add(&mut suite);
    nearest::add(&mut suite);
    edges::add(&mut suite);
    #[cfg(all(feature = "dlpack", feature = "approx"))]
    tensors::add(&mut suite);
    pair_data::add(&mut suite);
    far_field::add(&mut suite);
    walls::add(&mut suite);
    box_changes::add(&mut suite);
    marks::add(&mut suite);
    images::add(&mut suite);
    supplied::add(&mut suite);
    columns::add(&mut suite);
    mix_ups::add(&mut suite);
    ghosts::add(&mut suite);
    population::add(&mut suite);
    messages::add(&mut suite);
    grids::add(&mut suite);
    grid_boxes::add(&mut suite);
    transfers::add(&mut suite);
    sparse::add(&mut suite);
    splines::add(&mut suite);
    faces::add(&mut suite);
    fourier::add(&mut suite);
    histograms::add(&mut suite);
    resolution::add(&mut suite);
    solvers::add(&mut suite);
    meshfree::add(&mut suite);
    tuples::add(&mut suite);
    molecules::add(&mut suite);
    overlap::add(&mut suite);
    counts::add(&mut suite);
    checkpoints::add(&mut suite);
    second_format::add(&mut suite);
    dynamics::add(&mut suite);
    failures::add(&mut suite);
    suite.run()
}
