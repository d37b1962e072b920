//! Pair kernels whose mark `symmetric` or `antisymmetric` is wrong still give the sums of an all-pairs loop.

use crate::common::{BACKENDS, Dice, Suite, assert_close, can_run, job};
use crate::dots::cube;
use crate::named;
use corpuscle::{Aggregate, Backend, Context, Neighbors, Particles, Reduce, Result, Vec3, helper, kernel};

const SIDE: f64 = 10.0;
const CUTOFF: f64 = 1.5;
/// Enough for a pass to check only a sample of the pairs.
const COUNT: usize = 2500;

#[derive(Aggregate, Clone, Copy)]
struct Blob {
    #[position]
    x: Vec3,
    mass: f64,
    density: f64,
    force: Vec3,
}

/// The blobs of all ranks in a plain list, and spread over the ranks. A blob's id is its place in the list, plus 1.
struct Fluid {
    list: Vec<Blob>,
    blobs: Particles<Blob>,
}

impl Fluid {
    fn new(context: &Context, mass_of: fn(usize) -> f64) -> Result<Self> {
        let mut dice = Dice::new(15);
        let mut blob =
            |k| Blob { x: [(); 3].map(|()| dice.between(0.0, SIDE)).into(), mass: mass_of(k), ..Blob::zero() };
        let list: Vec<_> = (0..COUNT).map(&mut blob).collect();
        let mut blobs = Particles::new(context, cube(SIDE))?;
        for (id, &blob) in (1..).zip(&list).skip(context.rank()).step_by(context.ranks()) {
            blobs.push_with_id(id, blob)?;
        }
        Ok(Self { list, blobs })
    }

    /// Compares one sum of each blob with that of `term` over all other blobs.
    fn assert_sums(&mut self, sum: fn(&Blob) -> f64, term: fn(Vec3, &Blob, &Blob) -> f64) -> Result<()> {
        for entry in self.blobs.entries()? {
            let own = &self.list[entry.id as usize - 1];
            let mut expected = 0.0;
            for other in self.list.iter().filter(|other| other.x != own.x) {
                let r = Vec3::from((own.x - other.x).0.map(|along| along - SIDE * (along / SIDE).round()));
                if r.norm_squared() < CUTOFF * CUTOFF {
                    expected += term(r, own, other);
                }
            }
            assert_close(sum(&entry.particle), expected, 1e-9, entry.id);
        }
        Ok(())
    }

    fn assert_densities(&mut self, near: &mut Neighbors) -> Result<()> {
        self.blobs.sum_pairs(near, weigh(), Blob::DENSITY)?;
        self.assert_sums(|blob| blob.density, |r, _, other| other.mass * (CUTOFF - r.norm()))
    }
}

/// The back end's own choice of list, and a half list.
fn searches() -> [Neighbors; 2] {
    [Neighbors::within(CUTOFF).skin(0.2), Neighbors::within(CUTOFF).skin(0.2).half(true)]
}

/// It is symmetric only while the masses are equal.
#[kernel(pair, symmetric)]
fn weigh(r: Vec3, (_, other): (&Blob, &Blob)) -> f64 {
    other.mass * (CUTOFF - r.norm())
}

/// The virial keeps its sign.
#[kernel(pair, antisymmetric)]
fn force_and_virial(r: Vec3) -> (Vec3, f64) {
    (r * 2.0, r.dot(r * 2.0))
}

#[kernel(pair, antisymmetric(0), symmetric(1))]
fn marked_by_member(r: Vec3) -> (Vec3, f64) {
    (r * 2.0, r.dot(r * 2.0))
}

#[derive(Aggregate, Clone, Copy)]
struct Terms {
    virial: f64,
    force: Vec3,
}

#[helper]
impl Reduce for Terms {
    fn identity() -> Self {
        Self { virial: 0.0, force: Vec3::ZERO }
    }

    fn combine(self, other: Self) -> Self {
        Self { virial: self.virial + other.virial, force: self.force + other.force }
    }
}

#[kernel(pair, symmetric(virial), antisymmetric(force))]
fn marked_by_name(r: Vec3) -> Terms {
    Terms { virial: r.norm_squared(), force: r }
}

#[kernel]
fn add_terms(blob: &mut Blob, #[sum] terms: Terms) {
    blob.density += terms.virial;
    blob.force += terms.force;
}

/// The mark is right, although the two results round differently.
#[kernel(pair, antisymmetric)]
fn attract(r: Vec3, (own, other): (&Blob, &Blob)) -> Vec3 {
    r * own.mass * other.mass
}

/// The mark fails only in a thin layer, and with no property to say so.
#[kernel(pair, symmetric)]
fn count_near_floor(_: Vec3, (own, _): (&Blob, &Blob)) -> f64 {
    if (own.x[2] - 2.0).abs() < 0.01 { 2.0 } else { 1.0 }
}

#[kernel]
fn load(blob: &mut Blob, #[id] id: u64, chosen: u64) {
    if id == chosen {
        blob.mass = 3.0;
    }
}

fn unequal_masses(context: &Context) -> Result<()> {
    for mut near in searches() {
        Fluid::new(context, |k| 1.0 + (k % 3) as f64)?.assert_densities(&mut near)?;
    }
    Ok(())
}

fn one_mass_that_differs_later(context: &Context) -> Result<()> {
    for mut near in searches() {
        let mut fluid = Fluid::new(context, |_| 1.0)?;
        for _ in 0..3 {
            fluid.blobs.sum_pairs(&mut near, weigh(), Blob::DENSITY)?;
        }
        fluid.blobs.for_each(load(778))?;
        fluid.list[777].mass = 3.0;
        fluid.assert_densities(&mut near)?;
    }
    Ok(())
}

fn a_force_with_its_virial(context: &Context) -> Result<()> {
    for mut near in searches() {
        let mut fluid = Fluid::new(context, |_| 1.0)?;
        fluid.blobs.sum_pairs(&mut near, force_and_virial(), (Blob::FORCE, Blob::DENSITY))?;
        fluid.assert_sums(|blob| blob.density, |r, _, _| 2.0 * r.norm_squared())?;
        fluid.assert_sums(|blob| blob.force[1], |r, _, _| 2.0 * r[1])?;
    }
    Ok(())
}

fn a_right_mark(context: &Context) -> Result<()> {
    for mut near in searches() {
        let mut fluid = Fluid::new(context, |k| 1.0 + (k % 7) as f64 / 3.0)?;
        fluid.blobs.sum_pairs(&mut near, attract(), Blob::FORCE)?;
        fluid.assert_sums(|blob| blob.force[0], |r, own, other| r[0] * own.mass * other.mass)?;
        fluid.blobs.sum_pairs(&mut near, marked_by_member(), (Blob::FORCE, Blob::DENSITY))?;
        fluid.blobs.sum_pairs_then(&mut near, marked_by_name(), add_terms())?;
        fluid.assert_sums(|blob| blob.density + blob.force[1], |r, _, _| 3.0 * (r.norm_squared() + r[1]))?;
        assert_eq!(near.builds(), 1);
    }
    Ok(())
}

/// The samples of 512 passes cover every pair, and `mirror` checks all in each.
fn samples_find_a_rare_breach(context: &Context) -> Result<()> {
    let mut fluid = Fluid::new(context, |_| 1.0)?;
    let mut near = Neighbors::within(CUTOFF).half(true);
    let passes = if context.backend() == Backend::Mirror { 1 } else { 512 };
    for _ in 0..passes {
        fluid.blobs.sum_pairs(&mut near, count_near_floor(), Blob::DENSITY)?;
    }
    assert!(fluid.list.iter().any(|blob| (blob.x[2] - 2.0).abs() < 0.01));
    fluid.assert_sums(|blob| blob.density, |_, own, _| if (own.x[2] - 2.0).abs() < 0.01 { 2.0 } else { 1.0 })
}

/// Each program makes two sets. A GPU has no cause to check the mark under its own, full, list.
fn notes_name_the_kernel(backend: Backend, ranks: usize) {
    let notes_per_program = if backend == Backend::Cuda { 1 } else { 2 };
    for (program, kernel, count) in [
        ("one_mass_that_differs_later", "`weigh`", notes_per_program),
        ("a_force_with_its_virial", "`force_and_virial`", notes_per_program),
        ("a_right_mark", "", 0),
    ] {
        let outcome = job(program, backend, ranks);
        let notes: Vec<_> = outcome.stderr.lines().filter(|line| line.starts_with("note: ")).collect();
        assert!(notes.len() == count && notes.iter().all(|note| note.contains(kernel)), "{program}: {notes:?}");
        outcome.succeeds();
    }
}

pub fn add(suite: &mut Suite) {
    suite.collective(true, named![unequal_masses, one_mass_that_differs_later, a_force_with_its_virial, a_right_mark]);
    suite.local(named![samples_find_a_rare_breach]);
    suite.programs(named![one_mass_that_differs_later, a_force_with_its_virial, a_right_mark]);
    for backend in BACKENDS {
        for ranks in [1, 2] {
            suite.test(
                format!("notes_name_the_kernel::{backend}::{ranks}_ranks"),
                can_run(backend, ranks),
                move || notes_name_the_kernel(backend, ranks),
            );
        }
    }
}
