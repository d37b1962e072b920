//! DC-PSE against the derivatives of a wave, and an equation on particles.

use crate::common::{Suite, assert_close, assert_error};
use crate::named;
use corpuscle::solvers::{DcPse, Equation, Krylov};
use corpuscle::{
    Aggregate, Context, Domain, ErrorKind, Lattice, Max, Neighbors, Particles, Random, Result, Shape, Vec2, kernel,
};
use std::f64::consts::{FRAC_PI_2, TAU};

#[derive(Aggregate)]
struct Node {
    #[position]
    x: Vec2,
    value: f64,
    derivative: f64,
    source: f64,
    flow: Vec2,
    gradient: [Vec2; 2],
}

#[kernel]
fn jitter(node: &mut Node, #[id] id: u64, seed: u64, by: f64) {
    let mut random = Random::new(seed, id, 0);
    node.x += Vec2::new(random.uniform() - 0.5, random.uniform() - 0.5) * by;
    node.value = (node.x[0] + node.x[1]).sin();
    node.flow = Vec2::new(node.x[1].sin(), node.x[0].cos());
    node.source = 3.0 * node.value;
}

/// Each derivative shifts the wave by a quarter.
#[kernel]
fn square_of_error(node: &Node, degree: f64) -> f64 {
    (node.derivative - (node.x[0] + node.x[1] + degree * FRAC_PI_2).sin()).powi(2)
}

fn cloud(context: &Context, len: usize) -> Result<Particles<Node>> {
    let spacing = TAU / len as f64;
    let mut nodes = Particles::new(context, Domain::periodic([0.0; 2], [TAU; 2]))?;
    nodes.fill(Lattice::simple(spacing).through([0.5 * spacing; 2]), Shape::everywhere(), jitter(1, 0.5 * spacing))?;
    Ok(nodes)
}

fn meshfree_derivatives_have_their_order(context: &Context) -> Result<()> {
    let mut clouds = [cloud(context, 21)?, cloud(context, 42)?];
    for (derivative, order) in [([0, 1], 1), ([2, 0], 2), ([1, 1], 4), ([1, 2], 2), ([2, 2], 2)] {
        let degree = derivative[0] + derivative[1];
        let mut operator = DcPse::new(&[(1.0, derivative)], Neighbors::nearest(12 * (degree + order - 1))).order(order);
        let mut errors = Vec::new();
        for nodes in &mut clouds {
            operator.apply(nodes, Node::VALUE, Node::DERIVATIVE)?;
            errors.push((nodes.reduce(square_of_error(degree as f64))? / nodes.count()? as f64).sqrt());
        }
        assert!((errors[0] / errors[1]).log2() > order as f64 - 0.35, "{derivative:?}: {errors:?}");
    }
    Ok(())
}

#[kernel]
fn error_of_gradient(node: &Node) -> Max<f64> {
    let [first, second] = node.gradient;
    Max((first - Vec2::new(0.0, node.x[1].cos())).norm() + (second + Vec2::new(node.x[0].sin(), 0.0)).norm())
}

fn meshfree_weights_follow_the_particles(context: &Context) -> Result<()> {
    let mut nodes = cloud(context, 21)?;
    let mut gradient = DcPse::gradient(Neighbors::within(0.9).skin(0.5)).order(4);
    for seed in 2..4 {
        nodes.for_each(jitter(seed, 0.05))?;
        gradient.apply(&mut nodes, Node::FLOW, Node::GRADIENT)?;
        assert_close(nodes.reduce(error_of_gradient())?.0, 0.0, 3e-3, seed);
    }
    let starved = DcPse::laplacian(Neighbors::nearest(4)).apply(&mut nodes, Node::VALUE, Node::DERIVATIVE);
    assert_error(starved, ErrorKind::Convergence, "its neighbours are too few for 9 monomials");
    let fifth = DcPse::new(&[(1.0, [4, 1])], Neighbors::nearest(50)).apply(&mut nodes, Node::VALUE, Node::DERIVATIVE);
    assert_error(fifth, ErrorKind::Input, "the derivatives [4, 1]");
    Ok(())
}

#[kernel]
fn screen(node: &mut Node) {
    node.derivative = node.value - node.derivative;
}

#[kernel]
fn error_of_value(node: &Node) -> Max<f64> {
    Max((node.value - (node.x[0] + node.x[1]).sin()).abs())
}

#[kernel]
fn forget(node: &mut Node) {
    node.value = 0.0;
}

fn meshfree_equation_converges(context: &Context) -> Result<()> {
    let mut errors = Vec::new();
    for len in [9, 18] {
        let mut nodes = cloud(context, len)?;
        nodes.for_each(forget())?;
        let mut laplacian = DcPse::laplacian(Neighbors::within(2.6 * TAU / len as f64));
        let equation = Equation { unknown: Node::VALUE, applied: Node::DERIVATIVE, source: Node::SOURCE };
        Krylov::bicgstab().tolerance(1e-5).solve(&mut nodes, equation, |nodes| {
            laplacian.apply(nodes, Node::VALUE, Node::DERIVATIVE)?;
            nodes.for_each(screen())
        })?;
        errors.push(nodes.reduce(error_of_value())?.0);
    }
    assert!(errors[1] < 0.05 && errors[0] > 3.0 * errors[1], "{errors:?}");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            meshfree_derivatives_have_their_order,
            meshfree_weights_follow_the_particles,
            meshfree_equation_converges
        ],
    );
}
