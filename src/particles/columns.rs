//! Properties of all of a rank's particles at once, on the host or as views for kernels.
//!
//! Each write goes through the table, which gives the column a new version. Ghosts and lists go stale by that alone.

use super::Particles;
use crate::error::{Result, require};
use crate::kernel::aggregate::{HasProperty, Particle};
use crate::kernel::primitives::Planar;
use crate::kernel::property::{Properties, Property};
use crate::math::{Real, VecN};
use crate::storage::{
    Atomic, AtomicNumber, Lent, View, component_mut, read_component, read_properties, write_properties,
};

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Makes these properties of this rank's particles current on the device, and lends a view of them for kernels to
    /// read. Its indices are the `#[index]` of the particles. It has no ghosts.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Particles, Vec2, View, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Star { #[position] x: Vec2, mass: f64 }
    ///
    /// #[kernel(index)]
    /// fn moment(index: usize, stars: &View<(Vec2, f64)>) -> Vec2 {
    ///     let (x, mass) = stars.get(index);
    ///     x * mass
    /// }
    ///
    /// let context = Config::new().local()?;
    /// let mut stars = Particles::new(&context, Domain::open([0.0; 2], [9.0; 2]))?;
    /// stars.push(Star { x: Vec2::new(1.0, 2.0), mass: 3.0 })?;
    /// let view = stars.to_kernel((Star::X, Star::MASS))?;
    /// assert_eq!(context.reduce(view.len(), moment(&view))?, Vec2::new(3.0, 6.0));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written the properties, or if memory runs out.
    #[doc(alias = "toKernel")]
    pub fn to_kernel<P: Properties<A>>(&mut self, _properties: P) -> Result<Lent<'_, View<P::Value>>> {
        self.set.store.table.lend_view::<A, P>()
    }

    /// Does a [`to_kernel`](Self::to_kernel) for CUDA C++ or another library to write through, by
    /// [`Context::launch_cuda`](crate::Context::launch_cuda) or [`View::planes`].
    ///
    /// The properties count as written: their ghosts are stale, and for the positions the next pair loop checks its list.
    /// The addresses hold only while the view lasts, since most other methods may move the particles.
    ///
    /// # Errors
    /// Those of `to_kernel`.
    pub fn to_kernel_mut<P: Properties<A>>(&mut self, _properties: P) -> Result<Lent<'_, View<P::Value>>> {
        self.set.store.table.lend_view_mut::<A, P>()
    }

    /// Lends a view of one number of each of this rank's particles, which every call of a kernel may change. Its ghosts
    /// become stale. [`Atomic`] says what a kernel can do with it.
    ///
    /// # Errors
    /// Those of [`to_kernel`](Self::to_kernel).
    pub fn to_atomic<P: Properties<A, Value: AtomicNumber>>(
        &mut self,
        _property: P,
    ) -> Result<Lent<'_, Atomic<P::Value>>> {
        self.set.store.table.lend_atomic(P::POSITIONS[0])
    }

    /// Returns the ids of this rank's particles, in their present order. [`upload`](Self::upload) has an example.
    ///
    /// That order is the one of every view and column. It holds until the next collective method, or until particles are
    /// added or removed.
    ///
    /// # Errors
    /// It fails if the host's memory runs out, or if the device reports an error.
    pub fn ids(&mut self) -> Result<&[u64]> {
        let store = &mut self.set.store;
        read_component::<u64>(&mut store.table, store.columns.id, 0)
    }

    /// Returns copies of these properties of this rank's particles, in the order of [`ids`](Self::ids). Only they are
    /// moved to the host. They cannot hold a [`List`](crate::List) or [`HostOnly`](crate::HostOnly), which
    /// [`entries`](Self::entries) reads.
    ///
    /// # Errors
    /// Those of [`to_kernel`](Self::to_kernel).
    #[doc(alias = "download")]
    pub fn to_vec<P: Properties<A>>(&mut self, _properties: P) -> Result<Vec<P::Value>> {
        read_properties::<A, P>(&mut self.set.store.table)
    }

    /// Replaces these properties of this rank's particles. It is the reverse of [`to_vec`](Self::to_vec), and the values
    /// move to the device when a kernel needs them.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Particles, Vec2};
    ///
    /// #[derive(Aggregate)]
    /// struct Ion { #[position] x: Vec2, charge: f64 }
    ///
    /// let mut ions = Particles::new(&Config::new().local()?, Domain::open([0.0; 2], [9.0; 2]))?;
    /// ions.push_with_id(1, Ion { x: Vec2::new(1.0, 2.0), charge: 0.0 })?;
    /// ions.push_with_id(0, Ion { x: Vec2::new(3.0, 4.0), charge: 0.0 })?;
    ///
    /// let by_id = [-1.0, 2.0];
    /// let charges: Vec<f64> = ions.ids()?.iter().map(|&id| by_id[id as usize]).collect();
    /// ions.upload(Ion::CHARGE, &charges)?;
    /// assert_eq!(ions.column(Ion::CHARGE)?, [2.0, -1.0]);
    /// assert_eq!(ions.to_vec(Ion::X)?[1], Vec2::new(3.0, 4.0));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails unless there is one value for each of this rank's particles, or if memory runs out.
    pub fn upload<P: Properties<A>>(&mut self, _properties: P, values: &[P::Value]) -> Result<()> {
        let len = self.len();
        require!(values.len() == len, "{} values cannot fill the {len} particles of this rank", values.len());
        write_properties::<A, P>(&mut self.set.store.table, values)
    }

    /// Makes a property that is a number or a `bool` current on the host, and returns it for this rank's particles.
    /// [`upload`](Self::upload) has an example.
    ///
    /// # Errors
    /// Those of [`to_kernel`](Self::to_kernel).
    pub fn column<T, const N: usize>(&mut self, property: Property<A, N>) -> Result<&[T]>
    where
        A: HasProperty<N, Value = T>,
        T: Planar<Scalar = T>,
    {
        self.component(property, 0)
    }

    /// Does a [`column`](Self::column) for one component of a vector or an array. A tensor's are counted row by row.
    ///
    /// # Errors
    /// Those of `column`, and if there is no such component.
    pub fn component<T: Planar, const N: usize>(
        &mut self,
        _property: Property<A, N>,
        component: usize,
    ) -> Result<&[T::Scalar]>
    where
        A: HasProperty<N, Value = T>,
    {
        read_component::<T>(&mut self.set.store.table, N, component)
    }

    /// Does a [`column`](Self::column) for the host to change. The device's copy and the ghosts become stale.
    ///
    /// # Errors
    /// Those of `column`.
    pub fn column_mut<T, const N: usize>(&mut self, property: Property<A, N>) -> Result<&mut [T]>
    where
        A: HasProperty<N, Value = T>,
        T: Planar<Scalar = T>,
    {
        self.component_mut(property, 0)
    }

    /// Does a [`component`](Self::component) for the host to change. The device's copy and the ghosts become stale.
    ///
    /// # Errors
    /// Those of `component`.
    pub fn component_mut<T: Planar, const N: usize>(
        &mut self,
        _property: Property<A, N>,
        component: usize,
    ) -> Result<&mut [T::Scalar]>
    where
        A: HasProperty<N, Value = T>,
    {
        component_mut::<T>(&mut self.set.store.table, N, component)
    }
}
