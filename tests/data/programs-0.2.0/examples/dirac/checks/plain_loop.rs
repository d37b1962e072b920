//! On a small lattice with random fields, D equals its definition, evaluated on the host in plain loops.

use super::{ONE, SquaredNorms, WideSpinor, compare, gammas, relative_error, widened};
use crate::fields::{self, spinor};
use crate::operator::{Link, MASS, Site, apply, clover_entry, new_lattice};
use corpuscle::{Complex, Context, Result};

const PSI_SEED: u64 = 7;
/// The sites along each direction.
const SIDE: u64 = 4;

/// The id of the site that is `steps` ahead in direction `mu`.
fn ahead(id: u64, mu: usize, steps: u64) -> u64 {
    let stride = SIDE.pow(3 - mu as u32);
    let x = id / stride % SIDE;
    id - x * stride + (x + steps) % SIDE * stride
}

fn adjoint(link: Link) -> Link {
    std::array::from_fn(|row| std::array::from_fn(|column| link[column][row].conj()))
}

/// (4 + m + C(x)) ψ(x)
fn on_site_term(id: u64) -> WideSpinor {
    let psi = widened(spinor(PSI_SEED, id));
    let mut term = psi.map(|colors| colors.map(|value| value * (4.0 + f64::from(MASS))));
    for (block, entries) in fields::clover(id).iter().enumerate() {
        for row in 0..6 {
            for column in 0..6 {
                let entry = clover_entry(entries, row, column).cast::<f64>();
                term[2 * block + row / 3][row % 3] += entry * psi[2 * block + column / 3][column % 3];
            }
        }
    }
    term
}

/// Subtracts 1/2 (1 - sign γ_mu) link ψ(neighbor).
fn subtract_hop(d_psi: &mut WideSpinor, mu: usize, sign: f64, link: Link, neighbor: u64) {
    let gamma = gammas()[mu];
    let psi = widened(spinor(PSI_SEED, neighbor));
    for spin in 0..4 {
        for from_spin in 0..4 {
            let identity = if spin == from_spin { ONE } else { Complex::ZERO };
            let projector = identity - gamma[spin][from_spin] * sign;
            for color in 0..3 {
                for from_color in 0..3 {
                    let entry = link[color][from_color].cast::<f64>();
                    d_psi[spin][color] -= projector * entry * psi[from_spin][from_color] * 0.5;
                }
            }
        }
    }
}

fn by_definition(id: u64) -> WideSpinor {
    let mut d_psi = on_site_term(id);
    for mu in 0..4 {
        let next = ahead(id, mu, 1);
        let previous = ahead(id, mu, SIDE - 1);
        subtract_hop(&mut d_psi, mu, 1.0, fields::links(id)[mu], next);
        subtract_hop(&mut d_psi, mu, -1.0, adjoint(fields::links(previous)[mu]), previous);
    }
    d_psi
}

/// Sums over all ranks in the order of the sites' ids, so that the result is the same for any number of ranks.
fn sum_by_id(context: &Context, own_sites: Vec<(u64, SquaredNorms)>) -> Result<SquaredNorms> {
    let gathered = context.gather(0, &own_sites)?.concat();
    let mut sites = context.broadcast(0, &gathered)?;
    sites.sort_by_key(|&(id, _)| id);
    let of_difference = sites.iter().map(|(_, (of_difference, _))| of_difference).sum();
    let of_expected = sites.iter().map(|(_, (_, of_expected))| of_expected).sum();
    Ok((of_difference, of_expected))
}

/// It makes a lattice of its own.
pub fn plain_loop(context: &Context) -> Result<f64> {
    let mut lattice = new_lattice(context, [SIDE as usize; 4])?;
    let ids = fields::local_ids(&lattice);
    let sites = fields::generate(&ids, |id| (spinor(PSI_SEED, id), fields::links(id), fields::clover(id)));
    lattice.upload((Site::PSI, Site::LINKS, Site::CLOVER), &sites)?;
    apply(&mut lattice)?;

    let mut errors = Vec::new();
    for (&id, found) in ids.iter().zip(lattice.to_vec(Site::D_PSI)?) {
        errors.push((id, compare(&found, &by_definition(id), ONE)));
    }
    Ok(relative_error(sum_by_id(context, errors)?))
}
