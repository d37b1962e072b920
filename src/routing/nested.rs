//! Sends the columns that are not flat: lists and host-only values. They go by the host, as bytes.

use super::{Plan, Segment};
use crate::backend::Side;
use crate::comm::{Comm, Message};
use crate::error::{Result, error, require};
use crate::kernel::nested::Values;
use crate::storage::{Column, ColumnMask, Table};

pub(super) const OPERATION: &str = "an exchange of lists and host-only properties";

impl Plan {
    /// Returns the position of each of these columns, with the values that have arrived for it.
    ///
    /// Collective.
    pub fn send_nested(
        &self,
        comm: &Comm,
        table: &mut Table,
        columns: ColumnMask,
    ) -> Result<Vec<(usize, Box<dyn Values>)>> {
        let mut arrived = Vec::new();
        for (position, column) in table.columns.iter_mut().enumerate() {
            if columns >> position & 1 != 0 {
                let mut received = comm.deliver(OPERATION, self.pack(comm.rank, column))?;
                received.sort_by_key(|message| message.peer == comm.rank);
                arrived.push((position, comm.fail_together(OPERATION, self.unpack(column, &received))?));
            }
        }
        Ok(arrived)
    }

    fn pack(&self, rank: usize, column: &mut Column) -> Result<Vec<Message>> {
        column.refresh(Side::Host)?;
        let values = column.values.as_ref().expect("the column is not flat");
        let mut rows = self.rows.download()?.into_iter();
        let own = Segment { peer: rank, rows: self.traffic.own_rows };
        let mut messages = Vec::new();
        for segment in self.traffic.sends.iter().chain([&own]) {
            let mut bytes = Vec::new();
            for row in rows.by_ref().take(segment.rows) {
                values.pack(row as usize, &mut bytes)?;
            }
            messages.push(Message { peer: segment.peer, bytes });
        }
        Ok(messages)
    }

    fn unpack(&self, column: &Column, messages: &[Message]) -> Result<Box<dyn Values>> {
        let name = column.info.name;
        let expected = self.arrivals();
        let mut values = (column.info.values)().expect("the column is not flat");
        if !values.set_capacity(expected) {
            return Err(error!(OutOfMemory, "out of host memory: cannot receive {expected} values of `{name}`"));
        }
        for message in messages {
            values.unpack(&message.bytes)?;
        }
        require!(values.rows() == expected, "{} values of `{name}` have arrived for {expected} rows", values.rows());
        Ok(values)
    }
}
