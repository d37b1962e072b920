//! Boxes and meshes as a manifest has them, with any number of dimensions. The fields' names are part of the format.

use crate::domain::Domain;
use crate::error::{Result, error};
use crate::grid::Mesh;
use crate::math::VecN;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::io) struct StoredDomain {
    pub origin: Vec<f64>,
    pub edges: Vec<Vec<f64>>,
    pub periodic: Vec<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::io) struct StoredMesh {
    pub domain: StoredDomain,
    pub shape: Vec<usize>,
    pub halo: usize,
    pub zero_flux: Vec<bool>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cell_centered: bool,
}

pub(super) fn per_axis<T: Clone, const D: usize>(values: &[T]) -> Result<[T; D]> {
    values.to_vec().try_into().map_err(|_| error!(Input, "it has {} dimensions, not {D}", values.len()))
}

impl StoredDomain {
    pub fn of<const D: usize>(domain: &Domain<D>) -> Self {
        let edges = domain.edges().map(|edge| edge.0.into()).into();
        Self { origin: domain.origin().0.into(), edges, periodic: domain.periodic_axes().into() }
    }

    pub fn domain<const D: usize>(&self) -> Result<Domain<D>> {
        let mut edges = Vec::<VecN<f64, D>>::new();
        for edge in &self.edges {
            edges.push(VecN(per_axis(edge)?));
        }
        let domain = Domain::tilted(VecN(per_axis(&self.origin)?), per_axis(&edges)?);
        Ok(domain.with_periodic(per_axis(&self.periodic)?))
    }
}

impl StoredMesh {
    pub fn of<const D: usize>(mesh: &Mesh<D>) -> Self {
        Self {
            domain: StoredDomain::of(&mesh.domain),
            shape: mesh.shape.into(),
            halo: mesh.halo,
            zero_flux: mesh.mirrored.into(),
            cell_centered: mesh.is_centred,
        }
    }

    pub fn mesh<const D: usize>(&self) -> Result<Mesh<D>> {
        let mesh = Mesh::new(self.domain.domain()?, per_axis(&self.shape)?);
        Ok(Mesh { is_centred: self.cell_centered, ..mesh.halo(self.halo).zero_flux(per_axis(&self.zero_flux)?) })
    }
}
