//! Serde values and vectors between ranks. They pass through the host.

use super::Context;
use crate::comm::Message;
use crate::error::{error, require};
use crate::kernel::wire::{self, deserialize, serialize};
use crate::{Aggregate, Reduce, Result, Vector};
use serde::Serialize;
use serde::de::DeserializeOwned;

fn pack<A: Aggregate>(elements: impl ExactSizeIterator<Item = A>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    wire::reserve(&mut bytes, size_of::<usize>() + elements.len() * A::BYTES)?;
    wire::write(&elements.len(), &mut bytes)?;
    elements.into_iter().try_for_each(|element| wire::write(&element, &mut bytes)).map(|()| bytes)
}

impl Context {
    /// Collective: the combination of the values of the ranks below this one, such as their sum.
    #[doc(alias = "prefix_sum")]
    pub fn exclusive_scan<T: Reduce>(&self, value: T) -> Result<T> {
        self.comm.scan("`exclusive_scan`", Ok(value)).map(|(before, _)| before)
    }

    /// Collective: sends each value to its rank, which need not expect it. Returns those received with their senders, in
    /// the order of the senders. A rank's cost follows its own messages, not the number of ranks.
    ///
    /// ```
    /// let context = corpuscle::Config::new().local()?;
    /// let next = (context.rank() + 1) % context.ranks();
    /// assert_eq!(context.exchange(&[(next, "hello".to_string())])?, [(0, "hello".into())]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    #[doc(alias = "SSendRecv")]
    pub fn exchange<T: Serialize + DeserializeOwned>(&self, values: &[(usize, T)]) -> Result<Vec<(usize, T)>> {
        self.send(
            "`exchange`",
            values.iter().map(|(peer, value)| Ok(Message { peer: *peer, bytes: serialize(value)? })).collect(),
            deserialize,
        )
    }

    /// Collective: the root gets the values of all ranks in order, and the others none.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, root: usize, value: &T) -> Result<Vec<T>> {
        self.comm.agree_on_root("`gather`", root)?;
        let received =
            self.send("`gather`", serialize(value).map(|bytes| vec![Message { peer: root, bytes }]), deserialize)?;
        Ok(received.into_iter().map(|(_, value)| value).collect())
    }

    /// Collective: each rank gets its own among the root's values. Those of the other ranks are not read.
    pub fn scatter<T: Serialize + DeserializeOwned>(&self, root: usize, values: &[T]) -> Result<T> {
        self.scatter_parts("`scatter`", root, || values.iter().map(serialize).collect(), deserialize)
    }

    /// Collective: every rank gets the root's value.
    pub fn broadcast<T: Serialize + DeserializeOwned>(&self, root: usize, value: &T) -> Result<T> {
        self.broadcast_with("`broadcast`", root, || serialize(value), deserialize)
    }

    /// Collective: [`exchange`](Self::exchange) for vectors.
    pub fn exchange_vectors<A: Aggregate>(&self, vectors: &[(usize, &Vector<A>)]) -> Result<Vec<(usize, Vector<A>)>> {
        let messages =
            vectors.iter().map(|(peer, vector)| Ok(Message { peer: *peer, bytes: pack(vector.iter()?)? })).collect();
        self.send("`exchange_vectors`", messages, |bytes| self.unpack([bytes]))
    }

    /// Collective: the root gets the elements of all ranks in order, and the others none.
    pub fn gather_vector<A: Aggregate>(&self, root: usize, vector: &Vector<A>) -> Result<Vector<A>> {
        const OPERATION: &str = "`gather_vector`";
        self.agree_on_type::<A>(OPERATION).and_then(|()| self.comm.agree_on_root(OPERATION, root))?;
        let received = self
            .comm
            .deliver(OPERATION, vector.iter().and_then(pack).map(|bytes| vec![Message { peer: root, bytes }]))?;
        self.comm.share_fate(OPERATION, self.unpack(received.iter().map(|message| &message.bytes[..])))
    }

    /// Collective: each rank in turn gets its count of the root's elements. The arguments of the other ranks are not
    /// read.
    pub fn scatter_vector<A: Aggregate>(&self, root: usize, vector: &Vector<A>, counts: &[usize]) -> Result<Vector<A>> {
        let parts = || {
            let (mut elements, all) = (vector.iter()?, counts.iter().map(|&count| count as u128).sum::<u128>());
            require!(
                all == elements.len() as u128,
                "the counts add up to {all}, but the vector has {}",
                elements.len()
            );
            counts.iter().map(|&count| pack(elements.by_ref().take(count))).collect()
        };
        self.scatter_parts("`scatter_vector`", root, parts, |bytes| self.unpack([bytes]))
    }

    /// Collective: every rank gets the root's elements.
    pub fn broadcast_vector<A: Aggregate>(&self, root: usize, vector: &Vector<A>) -> Result<Vector<A>> {
        self.broadcast_with("`broadcast_vector`", root, || pack(vector.iter()?), |bytes| self.unpack([bytes]))
    }

    fn unpack<'a, A: Aggregate>(&self, parts: impl IntoIterator<Item = &'a [u8]>) -> Result<Vector<A>> {
        let mut vector = Vector::new(self);
        for mut bytes in parts {
            let count = wire::read::<usize>(&mut bytes)?;
            let mut elements = Vec::new();
            let refusal = |_| error!(OutOfMemory, "out of host memory: cannot receive {count} elements");
            elements.try_reserve_exact(count).map_err(refusal)?;
            for _ in 0..count {
                elements.push(wire::read(&mut bytes)?);
            }
            vector.extend_from_slice(&elements)?;
        }
        Ok(vector)
    }

    fn agree_on_type<T>(&self, operation: &str) -> Result<()> {
        if self.ranks() == 1 {
            Ok(())
        } else {
            self.comm.agree(&format!("{operation} of `{}`", std::any::type_name::<T>()), Ok(()))
        }
    }

    fn send<T>(
        &self,
        operation: &str,
        messages: Result<Vec<Message>>,
        open: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<Vec<(usize, T)>> {
        self.agree_on_type::<T>(operation)?;
        let received = self.comm.deliver(operation, messages)?;
        self.comm.share_fate(
            operation,
            received.into_iter().map(|Message { peer, bytes }| Ok((peer, open(&bytes)?))).collect(),
        )
    }

    fn scatter_parts<T>(
        &self,
        operation: &str,
        root: usize,
        parts: impl FnOnce() -> Result<Vec<Vec<u8>>>,
        open: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<T> {
        self.comm.agree_on_root(operation, root)?;
        let messages = || {
            let parts = parts()?;
            require!(parts.len() == self.ranks(), "{operation} has {} parts for {} ranks", parts.len(), self.ranks());
            Ok(parts.into_iter().enumerate().map(|(peer, bytes)| Message { peer, bytes }).collect())
        };
        Ok(self.send(operation, if self.rank() == root { messages() } else { Ok(Vec::new()) }, open)?.remove(0).1)
    }

    fn broadcast_with<T>(
        &self,
        operation: &str,
        root: usize,
        bytes: impl FnOnce() -> Result<Vec<u8>>,
        open: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<T> {
        self.agree_on_type::<T>(operation)?;
        let bytes = self.comm.broadcast(operation, root, if self.rank() == root { bytes() } else { Ok(Vec::new()) })?;
        self.comm.share_fate(operation, open(&bytes))
    }
}
