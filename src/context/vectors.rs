//! Makes vectors on a context's device, and sends them between ranks. They pass through the host.

use super::Context;
use crate::comm::Message;
use crate::error::{Result, error, require};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::reduce::Reduce;
use crate::kernel::wire;
use crate::storage::Vector;

impl<A: Aggregate> Vector<A> {
    /// Makes an empty vector on the context's device.
    pub fn new(context: &Context) -> Self {
        Self::on(&context.device)
    }

    /// Makes a vector of `len` elements that are [`Aggregate::zero`], on the context's device.
    ///
    /// # Errors
    /// It fails if memory runs out.
    pub fn zeros(context: &Context, len: usize) -> Result<Self> {
        let mut vector = Self::new(context);
        vector.resize(len)?;
        Ok(vector)
    }

    /// Makes a vector of these elements on the context's device, as [`upload`](Self::upload) puts them there.
    ///
    /// # Errors
    /// It fails if memory runs out.
    pub fn from_slice(context: &Context, elements: &[A]) -> Result<Self> {
        let mut vector = Self::new(context);
        vector.upload(elements)?;
        Ok(vector)
    }
}

impl Context {
    /// Does an [`all_reduce`](Self::all_reduce) of each element, in place.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Config, Vector};
    ///
    /// let context = Config::new().local()?;
    /// let mut counts = Vector::from_slice(&context, &[1, 5])?;
    /// context.all_reduce_vector(&mut counts)?;
    /// assert_eq!(counts.get(1)?, 5 * context.ranks());
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the ranks differ in the type or the length, or if a vector cannot be read.
    pub fn all_reduce_vector<T: Reduce>(&self, vector: &mut Vector<T>) -> Result<()> {
        const OPERATION: &str = "`all_reduce_vector`";
        if self.ranks() == 1 || T::BYTES == 0 {
            return Ok(());
        }
        self.comm.check_same(OPERATION, "the length of their vector", vector.len())?;
        vector.upload(&self.comm.all_reduce_each(OPERATION, vector.to_vec())?)
    }

    /// Does an [`exchange`](Self::exchange) of vectors.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Config, Vector};
    ///
    /// let context = Config::new().local()?;
    /// let leaving = Vector::from_slice(&context, &[1.5, 2.5])?;
    /// let next = (context.rank() + 1) % context.ranks();
    /// for (sender, arrived) in context.exchange_vectors(&[(next, &leaving)])? {
    ///     println!("rank {sender} sent {} elements", arrived.len());
    /// }
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if there is no such rank, if the ranks pass different types, or if a vector cannot be read.
    pub fn exchange_vectors<A: Aggregate>(&self, vectors: &[(usize, &Vector<A>)]) -> Result<Vec<(usize, Vector<A>)>> {
        let messages = vectors.iter().map(|(peer, vector)| Ok(Message { peer: *peer, bytes: encode(vector.iter()?)? }));
        self.exchange_bytes("`exchange_vectors`", messages.collect(), |bytes| self.decode([bytes]))
    }

    /// Gives the root the elements of all ranks in order, and the other ranks none.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails unless all ranks name the same root, which exists, and pass the same type, or if a vector cannot be read.
    pub fn gather_vector<A: Aggregate>(&self, root: usize, vector: &Vector<A>) -> Result<Vector<A>> {
        const OPERATION: &str = "`gather_vector`";
        self.agree_on_type::<A>(OPERATION)?;
        self.comm.agree_on_root(OPERATION, root)?;
        let messages = vector.iter().and_then(encode).map(|bytes| vec![Message { peer: root, bytes }]);
        let received = self.comm.deliver(OPERATION, messages)?;
        self.comm.fail_together(OPERATION, self.decode(received.iter().map(|message| &message.bytes[..])))
    }

    /// Gives each rank in turn its count of the root's elements. The vectors and counts of the other ranks are not read.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Config, Vector};
    ///
    /// let context = Config::new().local()?;
    /// let all: Vector<usize> = (0..3 * context.ranks()).collect();
    /// let own = context.scatter_vector(0, &all, &vec![3; context.ranks()])?;
    /// assert_eq!(own.get(0)?, 3 * context.rank());
    /// assert_eq!(context.gather_vector(0, &own)?, all);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails as [`gather_vector`](Self::gather_vector) does, or unless the root has one count for each rank, and they
    /// add up to the length of its vector.
    pub fn scatter_vector<A: Aggregate>(&self, root: usize, vector: &Vector<A>, counts: &[usize]) -> Result<Vector<A>> {
        let encode_parts = || {
            let mut elements = vector.iter()?;
            let len = elements.len();
            let total: u128 = counts.iter().map(|&count| count as u128).sum();
            require!(total == len as u128, "the counts add up to {total}, but the vector has {len}");
            counts.iter().map(|&count| encode(elements.by_ref().take(count))).collect()
        };
        self.scatter_bytes("`scatter_vector`", root, encode_parts, |bytes| self.decode([bytes]))
    }

    /// Gives every rank the root's elements. The vectors of the other ranks are not read.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails as [`gather_vector`](Self::gather_vector) does.
    pub fn broadcast_vector<A: Aggregate>(&self, root: usize, vector: &Vector<A>) -> Result<Vector<A>> {
        self.broadcast_bytes("`broadcast_vector`", root, || encode(vector.iter()?), |bytes| self.decode([bytes]))
    }

    /// Makes one vector of the elements in some messages.
    fn decode<'a, A: Aggregate>(&self, messages: impl IntoIterator<Item = &'a [u8]>) -> Result<Vector<A>> {
        let mut vector = Vector::new(self);
        for mut bytes in messages {
            let count = wire::read::<usize>(&mut bytes)?;
            let mut elements = Vec::new();
            if elements.try_reserve_exact(count).is_err() {
                return Err(error!(OutOfMemory, "out of host memory: cannot receive {count} elements"));
            }
            for _ in 0..count {
                elements.push(wire::read(&mut bytes)?);
            }
            vector.extend_from_slice(&elements)?;
        }
        Ok(vector)
    }
}

/// A message has the number of elements, and then each of them.
fn encode<A: Aggregate>(elements: impl ExactSizeIterator<Item = A>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    wire::reserve(&mut bytes, size_of::<usize>() + elements.len() * A::BYTES)?;
    wire::write(&elements.len(), &mut bytes)?;
    for element in elements {
        wire::write(&element, &mut bytes)?;
    }
    Ok(bytes)
}
