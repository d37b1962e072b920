//! Properties of particles and grids as plain vectors, for code that works with any of them.

#![allow(unsafe_code)]

use crate::backend::Side;
use crate::context::Context;
use crate::error::{Result, require};
use crate::kernel::IndexKernel;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::masks::Every;
use crate::kernel::property::{All, Properties};
use crate::kernel::raw::Rows;
use crate::storage::{Table, Vector, View};
use corpuscle_macros::kernel;

/// Particles or a grid of `A`. A solver keeps its work in vectors, and meets the user's data through this.
///
/// The vectors have a rank's own elements, in the order of its `to_vec` or `entries`. The copies stay on the device.
///
/// ```
/// use corpuscle::support::Container;
/// use corpuscle::{All, Config, Domain, Grid, Mesh, Vector};
///
/// let context = Config::new().local()?;
/// let mut ring = Grid::<f64, 1>::new(&context, Mesh::new(Domain::periodic([0.0], [1.0]), [2]))?;
/// ring.copy_from(&Vector::from_slice(&context, &[3.0, 4.0])?, All)?;
/// let mut values = Vector::new(&context);
/// ring.copy_to(All, &mut values)?;
/// assert_eq!(values.to_vec()?, [3.0, 4.0]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
pub trait Container<A: Aggregate>: Sealed {
    /// Its device and its ranks.
    fn context(&self) -> &Context;

    /// Replaces a vector with these properties of this rank's elements.
    ///
    /// # Errors
    /// It fails if the vector belongs to another context, if a fault has left a property invalid, or if memory runs out.
    fn copy_to<P: Properties<A>>(&mut self, from: P, into: &mut Vector<P::Value>) -> Result<()>;

    /// Replaces these properties of this rank's elements.
    ///
    /// # Errors
    /// It fails unless the vector is of this context, and has one value for each element.
    fn copy_from<P: Properties<A>>(&mut self, from: &Vector<P::Value>, into: P) -> Result<()>;
}

pub trait Sealed {}

#[kernel(index)]
fn gather<T: Aggregate, K: IndexKernel<Output = usize>>(element: usize, values: &View<T>, row_of: &K) -> T {
    values.at(row_of.call(element))
}

#[kernel(index)]
unsafe fn scatter<T: Aggregate, K: IndexKernel<Output = usize>>(
    element: usize,
    values: &View<T>,
    row_of: &K,
    rows: &Rows<T>,
) {
    rows.store::<Every>(row_of.call(element), &values.at(element));
}

/// `Container::copy_to` for so many elements, whose rows a kernel gives.
pub(crate) fn copy_rows_to<A: Aggregate, P: Properties<A>>(
    table: &mut Table,
    count: usize,
    row_of: &impl IndexKernel<Output = usize>,
    into: &mut Vector<P::Value>,
) -> Result<()> {
    into.table_mut().check_device(&table.device, "the vector")?;
    table.read(Side::Device, P::MASK.into())?;
    into.resize(count)?;
    let values = table.view_of::<A, P>();
    into.table_mut().launch(0, !0, 0..count, |target| target.target_of(0..count).fill(gather(&values, row_of)))
}

/// The reverse of `copy_rows_to`. What any other rows have on the device counts as written too.
///
/// # Safety
/// The kernel must give each element a row of the table of its own.
pub(crate) unsafe fn copy_rows_from<A: Aggregate, P: Properties<A>>(
    from: &Vector<P::Value>,
    table: &mut Table,
    count: usize,
    row_of: &impl IndexKernel<Output = usize>,
) -> Result<()> {
    from.table().check_device(&table.device, "the vector")?;
    require!(from.len() == count, "{} values cannot fill the {count} elements of this rank", from.len());
    let values = from.to_kernel(All)?;
    table.launch(0, P::MASK.into(), 0..table.len(), |table| {
        let rows = table.rows_of::<A, P>();
        // SAFETY: the caller's promise, and the table is borrowed mutably.
        table.device.run(count, unsafe { scatter(&values, row_of, &rows) })
    })
}
