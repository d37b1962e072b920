//! Derivatives on scattered particles, by discretisation-corrected particle strength exchange (Schrader, Reboux and
//! Sbalzarini, 2010).
//!
//! A pair's weight is a Gaussian times a polynomial in the pair's separation. Each particle finds the polynomial for which
//! the sum over its neighbours is exact for all monomials up to some degree. That is a small symmetric system.

use super::bad_input;
use corpuscle::numerics::MatN;
use corpuscle::support::{HasProperty, Planar};
use corpuscle::{Aggregate, Domain, Min, Near, Neighbors, PairData, PairValues, Particle, Particles, Property, Real};
use corpuscle::{Result, VecN, helper, kernel};
use std::collections::HashMap;

/// The Gaussian falls by `exp(-STEEPNESS)` from a particle to its farthest neighbour.
const STEEPNESS: f64 = 4.0;
const HIGHEST_DERIVATIVE: usize = 4;
const NO_ID: u64 = u64::MAX;

/// The monomials in `D` dimensions from degree 1 on, up to the highest degree of which all fit into `N`.
struct Monomials<const D: usize, const N: usize>;

impl<const D: usize, const N: usize> Monomials<D, N> {
    const DEGREE: usize = {
        let mut degree = 0;
        // The monomials up to the next degree, with the constant.
        let mut with_next = D + 1;
        while with_next <= N + 1 {
            degree += 1;
            with_next = with_next * (degree + 1 + D) / (degree + 1);
        }
        degree
    };

    /// They come in the order of [`monomials`].
    fn exponents() -> Vec<[usize; D]> {
        let end = Self::DEGREE + 1;
        let all = (1..end.pow(D as u32)).map(|number| std::array::from_fn(|axis| number / end.pow(axis as u32) % end));
        all.filter(|exponents| degree_of(exponents) < end).collect()
    }
}

fn degree_of<const D: usize>(exponents: &[usize; D]) -> usize {
    exponents.iter().fold(0, |sum: usize, &times| sum.saturating_add(times))
}

/// Each monomial at a place, times a factor. The power of x runs fastest.
#[helper]
fn monomials<const D: usize, const N: usize>(place: VecN<f64, D>, factor: f64) -> VecN<f64, N> {
    let end = Monomials::<D, N>::DEGREE + 1;
    let mut values = VecN::<f64, N>::ZERO;
    let mut count = 0;
    let mut of_z = factor;
    #[unroll]
    for z in 0..if D > 2 { end } else { 1 } {
        let mut of_yz = of_z;
        #[unroll]
        for y in 0..if D > 1 { end - z } else { 1 } {
            let mut of_xyz = of_yz;
            #[unroll]
            for x in 0..end - y - z {
                if x + y + z > 0 {
                    values[count] = of_xyz;
                    count += 1;
                }
                of_xyz *= place[0];
            }
            of_yz *= place[1 % D];
        }
        of_z *= place[2 % D];
    }
    values
}

/// Which of `N` monomials a fit uses, and what each of `C` operators must give for them.
#[derive(Aggregate)]
struct Basis<const N: usize, const C: usize> {
    is_used: [bool; N],
    /// Where the product of two comes among the moments.
    products: [[u16; N]; N],
    targets: [[f64; N]; C],
}

/// Returns the particle's id if its neighbours do not settle the polynomial.
///
/// Many entries of the matrix are the same moment. Only the `M` that differ are summed, which a GPU can do in registers.
#[kernel]
fn fit_dc_pse_weights<
    A: Aggregate,
    R: Real,
    S: Real,
    const D: usize,
    const N: usize,
    const M: usize,
    const C: usize,
>(
    _particle: &A,
    #[id] id: u64,
    #[near] start: Near<(), R, D>,
    #[pair_data] weights: PairValues<VecN<S, C>>,
    basis: &Basis<N, C>,
) -> Min<u64> {
    let mut near = start;
    let mut farthest_square = 0.0;
    while near.advance() {
        farthest_square = near.separation().cast::<f64>().norm_squared().max(farthest_square);
    }
    // In units of the farthest neighbour, all monomials are of one size.
    let per_length = farthest_square.sqrt().recip();

    let mut moments = VecN::<f64, M>::ZERO;
    near = start;
    while near.advance() {
        let place = near.separation().cast::<f64>() * -per_length;
        moments += monomials::<D, M>(place, (-STEEPNESS * place.norm_squared()).exp());
    }
    let mut matrix = MatN::<f64, N>::IDENTITY;
    #[unroll(1)]
    for i in 0..N {
        for j in 0..N {
            if basis.is_used[i] && basis.is_used[j] {
                matrix[i][j] = moments[basis.products[i][j] as usize];
            }
        }
    }
    let cholesky = matrix.cholesky();
    if !cholesky.is_positive_definite() {
        return Min(id);
    }

    let scales = monomials::<D, N>(VecN::<f64, D>::splat(per_length), 1.0);
    let mut polynomials = [VecN::<f64, N>::ZERO; C];
    #[unroll(1)]
    for c in 0..C {
        let targets = std::array::from_fn(|k| if basis.is_used[k] { basis.targets[c][k] * scales[k] } else { 0.0 });
        polynomials[c] = cholesky.solve(VecN(targets));
    }
    near = start;
    while near.advance() {
        let place = near.separation().cast::<f64>() * -per_length;
        let terms = monomials::<D, N>(place, (-STEEPNESS * place.norm_squared()).exp());
        weights.set(&near, VecN(std::array::from_fn(|c| S::of(polynomials[c].dot(terms)))));
    }
    Min(NO_ID)
}

/// A factor, and how often it differentiates along each axis.
type Term<const D: usize> = (f64, [usize; D]);

/// A derivative on scattered particles, with `C` components. Its weights are `S`s, as are the properties that it works on.
///
/// It stores a weight for each pair, and fits them again whenever the particles have moved. The neighbours must surround a
/// particle well enough: about three for each monomial are plenty, and a second derivative of order 2 has 9 monomials in two
/// dimensions and 19 in three. With [`Neighbors::nearest`], the operator follows a density that varies.
///
/// ```
/// use corpuscle::solvers::DcPse;
/// use corpuscle::{Aggregate, Config, Domain, Neighbors, Particles, Random, Vec2};
///
/// #[derive(Aggregate)]
/// struct Node { #[position] x: Vec2, height: f64, curvature: f64 }
///
/// let mut nodes = Particles::new(&Config::new().local()?, Domain::open([0.0; 2], [1.0; 2]))?;
/// for id in 0..200 {
///     let mut random = Random::new(1, id, 0);
///     let x = Vec2::new(random.uniform(), random.uniform());
///     nodes.push(Node { x, height: x.norm_squared(), curvature: 0.0 })?;
/// }
/// let mut laplacian = DcPse::laplacian(Neighbors::nearest(25));
/// laplacian.apply(&mut nodes, Node::HEIGHT, Node::CURVATURE)?;
/// assert!(nodes.entries()?.all(|node| (node.particle.curvature - 4.0).abs() < 1e-7));
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Debug)]
pub struct DcPse<S: Real = f64, const D: usize = 3, const C: usize = 1> {
    components: [Vec<Term<D>>; C],
    order: usize,
    neighbors: Neighbors,
    weights: PairData<VecN<S, C>>,
    /// The build of the list, and the box, that the weights are for.
    fitted: Option<(u64, Domain<D>)>,
}

/// So many derivatives along one axis.
fn along<const D: usize>(axis: usize, times: usize) -> Term<D> {
    (1.0, std::array::from_fn(|other| if other == axis { times } else { 0 }))
}

impl<S: Real, const D: usize> DcPse<S, D, 1> {
    /// A sum of derivatives up to the fourth. Each term has a factor, and how often it differentiates along each axis: `[1, 2]`
    /// is once along x and twice along y.
    pub fn new(terms: &[(f64, [usize; D])], neighbors: Neighbors) -> Self {
        Self::with_components([terms.into()], neighbors)
    }

    /// The sum of the second derivatives along all axes.
    pub fn laplacian(neighbors: Neighbors) -> Self {
        Self::with_components([(0..D).map(|axis| along(axis, 2)).collect()], neighbors)
    }
}

impl<S: Real, const D: usize> DcPse<S, D, D> {
    /// The gradient. That of a float is a `VecN`, and that of a vector has a `VecN` for each component.
    pub fn gradient(neighbors: Neighbors) -> Self {
        Self::with_components(std::array::from_fn(|axis| vec![along(axis, 1)]), neighbors)
    }
}

impl<S: Real, const D: usize, const C: usize> DcPse<S, D, C> {
    fn with_components(components: [Vec<Term<D>>; C], neighbors: Neighbors) -> Self {
        // Without a skin, a list is built exactly when the weights are out of date.
        Self { components, order: 2, neighbors: neighbors.skin(0.0), weights: PairData::new(), fitted: None }
    }

    /// Sets the power of the spacing with which the error falls. It is 2 at first.
    ///
    /// The fit has the degree of the highest derivative plus the order, less one. That may be 5 in three dimensions, and 9 in fewer.
    #[must_use]
    pub fn order(self, order: usize) -> Self {
        Self { order, fitted: None, ..self }
    }

    /// That of the polynomial which is fitted.
    fn degree(&self) -> Result<usize> {
        let mut highest = 0;
        for (factor, derivative) in self.components.iter().flatten() {
            if !factor.is_finite() || !(1..=HIGHEST_DERIVATIVE).contains(&degree_of(derivative)) {
                return bad_input(format!(
                    "a term has the factor {factor} and the derivatives {derivative:?}: it needs a finite one, and 1 to 4"
                ));
            }
            highest = highest.max(degree_of(derivative));
        }
        let most = if D == 3 { 5 } else { 9 };
        if highest == 0 || !(1..=most + 1 - highest).contains(&self.order) {
            return bad_input(format!(
                "a derivative of degree {highest} in {D} dimensions cannot have the order {}",
                self.order
            ));
        }
        Ok(highest + self.order - 1)
    }

    /// `M` has room for the monomials up to twice the degree of those in `N`.
    fn fit<A, R: Real, const N: usize, const M: usize>(
        &mut self,
        particles: &mut Particles<A>,
        degree: usize,
    ) -> Result<()>
    where
        A: Particle<Position = VecN<R, D>>,
    {
        let monomials = Monomials::<D, N>::exponents();
        let moments: HashMap<_, _> = Monomials::<D, M>::exponents().into_iter().zip(0..).collect();
        let mut basis = Basis::<N, C>::zero();
        for (k, exponents) in monomials.iter().enumerate() {
            basis.is_used[k] = degree_of(exponents) <= degree;
            for (product, others) in basis.products[k].iter_mut().zip(&monomials) {
                *product = moments[&std::array::from_fn(|axis| exponents[axis] + others[axis])];
            }
            let factorials: usize = exponents.iter().flat_map(|&exponent| 1..=exponent).product();
            for (targets, terms) in basis.targets.iter_mut().zip(&self.components) {
                let factors = terms.iter().filter(|(_, derivative)| derivative == exponents).map(|(factor, _)| factor);
                targets[k] = factors.sum::<f64>() * factorials as f64;
            }
        }
        let kernel = fit_dc_pse_weights::<A, R, S, D, N, M, C>(&mut self.weights, &basis);
        let Min(id) = particles.for_each_near(&mut self.neighbors, (), kernel)?;
        if id != NO_ID {
            let count = basis.is_used.iter().filter(|&&is_used| is_used).count();
            return super::no_solution(format!(
                "the fit of particle {id} is singular: its neighbours are too few for {count} monomials, or lie in too few planes"
            ));
        }
        Ok(())
    }

    /// Collective.
    fn refit<A: Particle<Position = VecN<R, D>>, R: Real>(&mut self, particles: &mut Particles<A>) -> Result<()> {
        let degree = self.degree()?;
        self.fitted = None;
        // That spares them the way to the new list.
        self.weights.clear();
        if degree <= Monomials::<D, 9>::DEGREE {
            self.fit::<A, R, 9, 34>(particles, degree)?;
        } else if degree <= Monomials::<D, 20>::DEGREE {
            self.fit::<A, R, 20, 83>(particles, degree)?;
        } else if degree <= Monomials::<D, 35>::DEGREE {
            self.fit::<A, R, 35, 164>(particles, degree)?;
        } else {
            self.fit::<A, R, 55, 285>(particles, degree)?;
        }
        self.fitted = Some((self.neighbors.builds(), particles.domain()));
        Ok(())
    }

    /// Sets a property to the derivative of another. That is a float, or up to nine of them, which are taken one by one.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of a pair loop. It also fails if the derivative or its order is out of range, and with the kind `Convergence`
    /// if a particle has too few neighbours.
    pub fn apply<A, R: Real, const M: usize, const N: usize>(
        &mut self,
        particles: &mut Particles<A>,
        from: Property<A, M>,
        into: Property<A, N>,
    ) -> Result<()>
    where
        A: Particle<Position = VecN<R, D>>,
        A: HasProperty<M, Value: Planar<Scalar = S>> + HasProperty<N, Value: Planar<Scalar = S>>,
    {
        particles.update_neighbors(&mut self.neighbors)?;
        if self.fitted != Some((self.neighbors.builds(), particles.domain())) {
            self.refit(particles)?;
        }
        particles.sum_differences(&mut self.neighbors, &mut self.weights, from, into)
    }
}
