//! The collectives on a user's own values. Those that serde handles pass through the host as bytes.

use super::Context;
use crate::comm::Message;
use crate::error::{Result, require};
use crate::kernel::reduce::Reduce;
use crate::kernel::wire::{deserialize, serialize};
use serde::Serialize;
use serde::de::DeserializeOwned;

impl Context {
    /// Waits until the devices of all ranks have finished.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails if [`wait`](Self::wait) does on any rank.
    pub fn barrier(&self) -> Result<()> {
        self.comm.all_reduce("`barrier`", self.wait())
    }

    /// Combines one value from each rank, and gives every rank the same result.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Config, Max};
    ///
    /// let context = Config::new().local()?;
    /// let (particles, Max(speed)) = context.all_reduce((1000_u64, Max(2.5)))?;
    /// assert_eq!((particles, speed), (1000, 2.5));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the ranks pass different types.
    pub fn all_reduce<T: Reduce>(&self, value: T) -> Result<T> {
        self.comm.all_reduce("`all_reduce`", Ok(value))
    }

    /// Combines the values of the ranks below this one. Rank 0 gets the identity.
    ///
    /// Collective.
    ///
    /// ```
    /// let context = corpuscle::Config::new().local()?;
    /// let own_count = 250_u64;
    /// let first_number = context.exclusive_scan(own_count)?;
    /// assert_eq!(first_number, 250 * context.rank() as u64);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the ranks pass different types.
    #[doc(alias = "prefix_sum")]
    pub fn exclusive_scan<T: Reduce>(&self, value: T) -> Result<T> {
        let (before, _all) = self.comm.scan("`exclusive_scan`", Ok(value))?;
        Ok(before)
    }

    /// Sends each value to its rank, which need not expect it. Returns the values received with their senders, in the
    /// order of the senders. A rank's cost follows its own messages, not the number of ranks.
    ///
    /// Collective.
    ///
    /// ```
    /// let context = corpuscle::Config::new().local()?;
    /// let next = (context.rank() + 1) % context.ranks();
    /// assert_eq!(context.exchange(&[(next, "hello".to_string())])?, [(0, "hello".into())]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if there is no such rank, if the ranks pass different types, or if serde refuses a value.
    #[doc(alias = "SSendRecv")]
    pub fn exchange<T: Serialize + DeserializeOwned>(&self, values: &[(usize, T)]) -> Result<Vec<(usize, T)>> {
        let messages = values.iter().map(|(peer, value)| Ok(Message { peer: *peer, bytes: serialize(value)? }));
        self.exchange_bytes("`exchange`", messages.collect(), deserialize)
    }

    /// Gives the root the values of all ranks in order, and the other ranks none.
    ///
    /// Collective.
    ///
    /// ```
    /// let context = corpuscle::Config::new().local()?;
    /// for (rank, name) in context.gather(0, &context.device_name())?.iter().enumerate() {
    ///     println!("rank {rank} runs on {name}");
    /// }
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails unless all ranks name the same root, which exists, and pass the same type, which serde accepts.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, root: usize, value: &T) -> Result<Vec<T>> {
        const OPERATION: &str = "`gather`";
        self.comm.agree_on_root(OPERATION, root)?;
        let messages = serialize(value).map(|bytes| vec![Message { peer: root, bytes }]);
        let received = self.exchange_bytes(OPERATION, messages, deserialize)?;
        Ok(received.into_iter().map(|(_sender, value)| value).collect())
    }

    /// Gives each rank its own among the root's values. The values of the other ranks are not read.
    ///
    /// Collective.
    ///
    /// ```
    /// let context = corpuscle::Config::new().local()?;
    /// let seeds: Vec<usize> = (0..context.ranks()).map(|rank| 100 + rank).collect();
    /// assert_eq!(context.scatter(0, &seeds)?, 100 + context.rank());
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails as [`gather`](Self::gather) does, or unless the root has one value for each rank.
    pub fn scatter<T: Serialize + DeserializeOwned>(&self, root: usize, values: &[T]) -> Result<T> {
        self.scatter_bytes("`scatter`", root, || values.iter().map(serialize).collect(), deserialize)
    }

    /// Gives every rank the root's value. The values of the other ranks are not read.
    ///
    /// Collective.
    ///
    /// ```
    /// let context = corpuscle::Config::new().local()?;
    /// let title = if context.rank() == 0 { "melt".to_string() } else { String::new() };
    /// assert_eq!(context.broadcast(0, &title)?, "melt");
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails as [`gather`](Self::gather) does.
    pub fn broadcast<T: Serialize + DeserializeOwned>(&self, root: usize, value: &T) -> Result<T> {
        self.broadcast_bytes("`broadcast`", root, || serialize(value), deserialize)
    }
}

/// What the collectives on values and those on vectors share. `decode` makes a `T` of the bytes of a message.
impl Context {
    /// Fails unless every rank is at this operation with this type.
    pub(super) fn agree_on_type<T>(&self, operation: &str) -> Result<()> {
        if self.ranks() == 1 {
            return Ok(());
        }
        self.comm.all_reduce(&format!("{operation} of `{}`", std::any::type_name::<T>()), Ok(()))
    }

    pub(super) fn exchange_bytes<T>(
        &self,
        operation: &str,
        messages: Result<Vec<Message>>,
        decode: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<Vec<(usize, T)>> {
        self.agree_on_type::<T>(operation)?;
        let received = self.comm.deliver(operation, messages)?;
        let decoded = received.into_iter().map(|message| Ok((message.peer, decode(&message.bytes)?)));
        self.comm.fail_together(operation, decoded.collect())
    }

    /// Only the root calls `encode`, which gives the bytes for each rank.
    pub(super) fn scatter_bytes<T>(
        &self,
        operation: &str,
        root: usize,
        encode: impl FnOnce() -> Result<Vec<Vec<u8>>>,
        decode: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<T> {
        self.comm.agree_on_root(operation, root)?;
        let address_to_ranks = |parts: Vec<Vec<u8>>| {
            require!(parts.len() == self.ranks(), "{operation} has {} parts for {} ranks", parts.len(), self.ranks());
            Ok(parts.into_iter().enumerate().map(|(peer, bytes)| Message { peer, bytes }).collect())
        };
        let messages = if self.rank() == root { encode().and_then(address_to_ranks) } else { Ok(Vec::new()) };
        let (_root, value) = self.exchange_bytes(operation, messages, decode)?.remove(0);
        Ok(value)
    }

    /// Only the root calls `encode`.
    pub(super) fn broadcast_bytes<T>(
        &self,
        operation: &str,
        root: usize,
        encode: impl FnOnce() -> Result<Vec<u8>>,
        decode: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<T> {
        self.agree_on_type::<T>(operation)?;
        let own_bytes = if self.rank() == root { encode() } else { Ok(Vec::new()) };
        let bytes = self.comm.broadcast(operation, root, own_bytes)?;
        self.comm.fail_together(operation, decode(&bytes))
    }
}
