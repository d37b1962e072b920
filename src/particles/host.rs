//! Single particles, as the host adds, reads and changes them.

use super::Particles;
use super::store::Store;
use crate::backend::Side;
use crate::domain::{lift, lower};
use crate::error::{Result, require};
use crate::kernel::aggregate::Particle;
use crate::math::{Real, VecN};
use crate::storage::{store_on_host, values_on_host};

/// A copy of one particle, with what the library keeps beside it.
///
/// ```
/// use corpuscle::{Aggregate, Config, Domain, Particles, Vec2};
///
/// #[derive(Aggregate)]
/// struct Disc { #[position] x: Vec2 }
///
/// let mut discs = Particles::new(&Config::new().local()?, Domain::periodic([0.0; 2], [10.0; 2]))?;
/// discs.push_with_id(7, Disc { x: Vec2::new(23.0, 1.0) })?;
/// discs.migrate()?;
/// let entry = discs.entries()?.next().unwrap();
/// assert_eq!((entry.id, entry.particle.x[0], entry.image, entry.unwrapped[0]), (7, 3.0, [2, 0], 23.0));
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Entry<A, const D: usize = 3> {
    /// Its id.
    pub id: u64,
    /// Its properties. The position is wrapped into the box only by a migration, as in a rebuild of a neighbour list.
    pub particle: A,
    /// How often it has been wrapped along each edge. That is 0 along an open axis.
    pub image: [i32; D],
    /// The position that it would have without wrapping.
    pub unwrapped: VecN<f64, D>,
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Adds a particle from any rank, at any position, and returns its new id.
    ///
    /// # Errors
    /// It fails if memory or the ids run out, or if the rank would have over 2^31 particles.
    pub fn push(&mut self, particle: A) -> Result<u64> {
        let id = self.set.ids.free(&self.set.store.context).first;
        self.set.append_on_host([particle], &[id], &[[0; 3]])?;
        Ok(id)
    }

    /// Adds a particle with an id below 2^63, which no other particle on any rank may have.
    ///
    /// A repeated id is an error in the next collective that uses ids or moves particles, such as
    /// [`migrate`](Self::migrate). Until then, [`push`](Self::push) on another rank does not know of this id, and may
    /// repeat it.
    ///
    /// # Errors
    /// Those of `push`, and if the id is too large.
    pub fn push_with_id(&mut self, id: u64, particle: A) -> Result<()> {
        self.set.append_on_host([particle], &[id], &[[0; 3]])?;
        self.set.ids.check_later(id);
        Ok(())
    }

    /// For a caller that has seen to it that the ids differ on all ranks.
    pub(crate) fn push_zeros(&mut self, ids: &[u64], images: &[[i32; 3]]) -> Result<()> {
        self.set.append_on_host(std::iter::repeat_with(A::zero), ids, images)
    }

    /// A copy of the particle that is at `index` on this rank.
    ///
    /// # Errors
    /// It fails if the index is out of bounds, or if a kernel that wrote the particles has faulted.
    pub fn get(&mut self, index: usize) -> Result<A> {
        let table = &mut self.set.store.table;
        table.check_index(index)?;
        table.read(Side::Host, A::ALL.into())?;
        Ok(values_on_host(table, 0).at(index))
    }

    /// Replaces the properties of the particle that is at `index` on this rank.
    ///
    /// # Errors
    /// It fails if the index is out of bounds.
    pub fn set(&mut self, index: usize, particle: A) -> Result<()> {
        let table = &mut self.set.store.table;
        table.check_index(index)?;
        let row = index..index + 1;
        table.write_on_host(A::ALL.into(), &row)?;
        store_on_host::<A>(table, 0, row, [particle]);
        Ok(())
    }

    /// Replaces the [`image`](Entry::image) of the particle that is at `index` on this rank. Its position stays.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Particles, Vec2};
    ///
    /// #[derive(Aggregate)]
    /// struct Disc { #[position] x: Vec2 }
    ///
    /// let mut discs = Particles::new(&Config::new().local()?, Domain::periodic([0.0; 2], [10.0; 2]))?;
    /// discs.push(Disc { x: Vec2::new(3.0, 1.0) })?;
    /// discs.set_image(discs.len() - 1, [-1, 2])?;
    /// assert!(discs.entries()?.all(|disc| disc.unwrapped == Vec2::new(-7.0, 21.0)));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the index is out of bounds, or if the image along an open axis is not 0.
    pub fn set_image(&mut self, index: usize, image: [i32; D]) -> Result<()> {
        let Store { table, columns, geometry, .. } = &mut self.set.store;
        table.check_index(index)?;
        let mut padded = [0; 3];
        for (axis, count) in image.into_iter().enumerate() {
            require!(count == 0 || geometry.periodic[axis], "axis {axis} is open, so its image cannot be {count}");
            padded[axis] = count;
        }
        let row = index..index + 1;
        table.write_on_host(1 << columns.image, &row)?;
        store_on_host::<[i32; 3]>(table, columns.image, row, [padded]);
        Ok(())
    }

    /// Copies of this rank's particles, in their present order. [`Entry`] has an example.
    ///
    /// # Errors
    /// It fails if a kernel that wrote the particles has faulted, or if the host's memory runs out.
    pub fn entries(&mut self) -> Result<impl ExactSizeIterator<Item = Entry<A, D>>> {
        let store = &mut self.set.store;
        store.table.read(Side::Host, store.columns.visible())?;
        let Store { table, columns, geometry, .. } = &*store;
        let rows = values_on_host::<A>(table, 0).zip(values_on_host::<(u64, [i32; 3])>(table, columns.id));
        Ok(rows.map(|(particle, (id, image))| {
            let unwrapped = lower(lift(A::get_position(&particle)) + geometry.shift(image));
            Entry { id, particle, image: std::array::from_fn(|axis| image[axis]), unwrapped }
        }))
    }
}
