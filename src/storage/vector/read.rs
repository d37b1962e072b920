//! What the host reads of a vector.

use super::Vector;
use crate::backend::{IndexedParallelIterator, parallel_map};
use crate::error::{Result, error};
use crate::kernel::aggregate::{Aggregate, HasProperty};
use crate::kernel::primitives::Planar;
use crate::kernel::property::Property;
use crate::storage::host::{self, Iter};

impl<A: Aggregate> Vector<A> {
    /// Returns a copy of one element. Like [`iter`](Self::iter), it makes the whole vector current on the host.
    ///
    /// # Errors
    /// It fails if the index is out of bounds.
    pub fn get(&self, index: usize) -> Result<A> {
        self.table().check_index(index)?;
        Ok(self.iter()?.at(index))
    }

    /// Makes every property current on the host, and returns copies of the elements.
    ///
    /// ```
    /// let numbers = corpuscle::Vector::from(vec![1, 2, 3]);
    /// assert_eq!(numbers.iter()?.rev().collect::<Vec<i32>>(), [3, 2, 1]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written any property.
    pub fn iter(&self) -> Result<Iter<'_, A>> {
        host::read_elements(&self.table)
    }

    /// Does an [`iter`](Self::iter) as a parallel iterator of rayon's, which runs on rayon's current pool.
    ///
    /// ```
    /// use rayon::iter::ParallelIterator;
    ///
    /// let numbers: corpuscle::Vector<u64> = (1..=100).collect();
    /// assert_eq!(numbers.par_iter()?.sum::<u64>(), 5050);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written any property.
    pub fn par_iter(&self) -> Result<impl IndexedParallelIterator<Item = A>> {
        let elements = self.iter()?;
        Ok(parallel_map(elements.len(), move |row| elements.at(row)))
    }

    /// Returns the elements as an array of structs.
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written any property, or if memory runs out.
    pub fn to_vec(&self) -> Result<Vec<A>> {
        let elements = self.iter()?;
        let mut copy = Vec::new();
        if copy.try_reserve_exact(elements.len()).is_err() {
            return Err(error!(OutOfMemory, "out of host memory: cannot copy {} elements", elements.len()));
        }
        copy.extend(elements);
        Ok(copy)
    }

    /// Makes a property that is a number or a `bool` current on the host, and returns it for all elements.
    ///
    /// [`Vector`] has an example.
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written the property.
    pub fn column<T, const N: usize>(&self, property: Property<A, N>) -> Result<&[T]>
    where
        A: HasProperty<N, Value = T>,
        T: Planar<Scalar = T>,
    {
        self.component(property, 0)
    }

    /// Does a [`column`](Self::column) for one component of a vector or an array. A tensor's are counted row by row.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Vector};
    ///
    /// #[derive(Aggregate)]
    /// struct Arrow { tip: [f32; 2] }
    ///
    /// let arrows = Vector::from(vec![Arrow { tip: [1.0, 2.0] }, Arrow { tip: [3.0, 4.0] }]);
    /// assert_eq!(arrows.component(Arrow::TIP, 1)?, [2.0, 4.0]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if there is no such component, or if a kernel that faulted has written the property.
    pub fn component<T: Planar, const N: usize>(
        &self,
        _property: Property<A, N>,
        component: usize,
    ) -> Result<&[T::Scalar]>
    where
        A: HasProperty<N, Value = T>,
    {
        host::component::<T>(&self.table, N, component)
    }
}
