//! The boundary conditions that users set.

use super::Grid;
use super::boundary::BoundaryKernel;
use super::faces::{Face, FaceRule};
use crate::error::{Result, require};
use crate::grid::columns::ColumnUse;
use crate::grid::mesh::AxisKind;
use crate::grid::point::Point;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::data::CudaArgument;
use crate::kernel::primitives::{Planar, component};
use crate::kernel::property::{All, Properties};
use crate::kernel::{ElementKernel, Kernel};
use crate::math::Real;

/// What holds for a property on a face. [`Grid::set_boundary`] has an example.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Condition<T> {
    /// It has this value.
    #[doc(alias = "Dirichlet")]
    Value(T),
    /// It rises by this much for each unit of length out of the box, along the face's axis. Zero means no flux.
    #[doc(alias = "Neumann")]
    Gradient(T),
}

/// The bytes of a kernel's arguments, or none if they have a view, whose address differs from rank to rank.
fn comparable_arguments(kernel: &impl CudaArgument) -> Vec<u8> {
    // Packing tells whether all views belong to a device, and no device has this id.
    const UNUSED_DEVICE: u64 = u64::MAX - 1;
    let mut bytes = Vec::new();
    let has_no_views = kernel.pack_for(UNUSED_DEVICE, &mut bytes);
    if has_no_views { bytes } else { Vec::new() }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Sets what holds for one property on one face, to second order, wherever the mesh has its points.
    ///
    /// Stencils and interpolations find it in the halo, and deposits into the property follow it. It takes the place of
    /// the axis's own condition, and a [boundary kernel](Self::set_boundary_kernel) runs after it. Every rank must set
    /// the same, or the next collective that uses the halo fails.
    ///
    /// ```
    /// use corpuscle::boundary::{Condition, Face};
    /// use corpuscle::{All, Config, Domain, Grid, Mesh, Stencil, kernel};
    ///
    /// #[kernel]
    /// fn relax(heat: &mut f64, #[near] old: Stencil<f64, 1>) {
    ///     *heat = 0.5 * (old.get([-1]) + old.get([1]));
    /// }
    ///
    /// let mesh = Mesh::new(Domain::open([0.0], [3.0]), [3]).cell_centered();
    /// let mut rod = Grid::new(&Config::new().local()?, mesh)?;
    /// rod.set_boundary(Face::Low(0), All, Condition::Value(1.0))?;
    /// rod.set_boundary(Face::High(0), All, Condition::Gradient(6.0))?;
    /// rod.stencil(All, relax())?;
    /// assert_eq!(rod.to_vec(All)?, [1.0, 0.0, 3.0]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the grid has no such axis, if that is periodic, or if a number is not finite.
    pub fn set_boundary<P, T>(&mut self, face: Face, _property: P, condition: Condition<T>) -> Result<()>
    where
        P: Properties<A, Value = T>,
        T: Planar<Scalar: Real>,
    {
        const { assert!(P::POSITIONS.len() == 1, "a condition is for one property") };
        let (Condition::Value(given) | Condition::Gradient(given)) = &condition;
        let components = (0..T::BYTES / T::Scalar::BYTES).map(|k| component(given, k).to_f64()).collect();
        let is_gradient = matches!(condition, Condition::Gradient(_));
        self.field.set_face_rule(FaceRule { column: P::POSITIONS[0], face, is_gradient, components })
    }

    /// Returns whether a property has a fixed value on a face, by its own condition or by that of the axis. Otherwise it
    /// has a fixed gradient there, or there is no such face.
    pub fn has_fixed_value<P: Properties<A>>(&self, face: Face, _property: P) -> bool {
        const { assert!(P::POSITIONS.len() == 1, "a condition is for one property") };
        match self.field.faces.find(P::POSITIONS[0], face) {
            Some(rule) => !rule.is_gradient,
            None => face.axis() < D && self.field.mesh.axis_kind(face.axis()) == AxisKind::Open,
        }
    }

    /// Sets the value beyond both ends of an open axis. It starts as [`Aggregate::zero`]. Where two such axes meet, the
    /// value of the later one holds.
    ///
    /// [`set_boundary`](Self::set_boundary) supersedes this, and gives each face and each property a condition of its own.
    ///
    /// Every rank must set the same value, or the next collective that uses the halo fails.
    ///
    /// ```
    /// use corpuscle::{All, Config, Domain, Grid, Mesh, Stencil, kernel};
    ///
    /// #[kernel]
    /// fn relax(heat: &mut f64, #[near] old: Stencil<f64, 1>) {
    ///     *heat = 0.5 * (old.get([-1]) + old.get([1]));
    /// }
    ///
    /// let mut rod = Grid::new(&Config::new().local()?, Mesh::new(Domain::open([0.0], [1.0]), [3]))?;
    /// rod.set_boundary_value(0, 8.0)?;
    /// rod.stencil(All, relax())?;
    /// assert_eq!(rod.to_vec(All)?, [4.0, 0.0, 4.0]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the grid has no such axis, or if that is periodic or has zero flux.
    pub fn set_boundary_value(&mut self, axis: usize, value: A) -> Result<()> {
        let field = &mut *self.field;
        let is_open = axis < D && field.mesh.axis_kind(axis) == AxisKind::Open;
        require!(is_open, "axis {axis} is not open, so it has no fixed value");
        field.halo.invalidate(!0);
        field.boundaries[axis].set_value(value)
    }

    /// Has a kernel finish each point of the halo beyond an axis, whenever that is refreshed.
    ///
    /// The kernel gets the point as the axis's own condition has filled it, and its `#[index]` tells on which side that
    /// is. Whatever needs the halo of a property that the kernel writes also reads the others that the kernel uses.
    ///
    /// Every rank must set the same kernel with the same arguments, or the next collective that uses the halo fails.
    ///
    /// ```
    /// use corpuscle::{All, Config, Domain, Grid, Mesh, Point, Stencil, kernel};
    ///
    /// /// Turns the mirror image into one whose mean with the point inside is the wall's value.
    /// #[kernel]
    /// fn walls(heat: &mut f64, #[index] point: Point<1>, left: f64, right: f64) {
    ///     let wall = if point.index[0] < 0 { left } else { right };
    ///     *heat = 2.0 * wall - *heat;
    /// }
    ///
    /// #[kernel]
    /// fn relax(heat: &mut f64, #[near] old: Stencil<f64, 1>) {
    ///     *heat = 0.5 * (old.get([-1]) + old.get([1]));
    /// }
    ///
    /// let mesh = Mesh::new(Domain::open([0.0], [1.0]), [3]).cell_centered();
    /// let mut rod = Grid::new(&Config::new().local()?, mesh)?;
    /// rod.set_boundary_kernel(0, walls(1.0, 5.0))?;
    /// rod.stencil(All, relax())?;
    /// assert_eq!(rod.to_vec(All)?, [1.0, 0.0, 5.0]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the grid has no such axis.
    pub fn set_boundary_kernel<K>(&mut self, axis: usize, kernel: Kernel<'static, K>) -> Result<()>
    where
        K: ElementKernel<Point<D>, Element = A, Output = ()>,
    {
        require!(axis < D, "there is no axis {axis} in a grid of rank {D}");
        self.field.halo.invalidate(!0);
        self.field.boundaries[axis].kernel = Some(BoundaryKernel {
            columns: ColumnUse::of::<K, Point<D>>(),
            label: kernel.label,
            arguments: comparable_arguments(&kernel.body),
            apply: Box::new(move |mut rows, slab| rows.run::<A, All, K>(slab, &kernel, None)),
        });
        Ok(())
    }
}
