//! The loop over the elements of a table.

use crate::kernel::access::{Mask as _, Reads, Writes, reads_id};
use crate::kernel::raw::{Raw, Rows};
use crate::storage::{Mask, Table};
use crate::{Aggregate, ElementKernel, Kernel, Result, Vector, kernel};

#[kernel(index)]
unsafe fn each<K: ElementKernel, const HAS_IDS: bool>(
    index: usize,
    body: &K,
    rows: &Rows<K::Element>,
    ids: Raw<u64>,
) -> K::Output {
    let mut element = rows.load::<Reads<K>>(index);
    let id = if HAS_IDS { ids.get(index) } else { index as u64 };
    let output = body.call(&mut element, index, id);
    rows.store::<Writes<K>>(index, &element);
    output
}

/// The table's first columns must be those of the kernel's element. With `HAS_IDS`, the next holds the ids.
pub(crate) fn each_row<K: ElementKernel, const HAS_IDS: bool>(
    table: &mut Table,
    kernel: Kernel<'_, K>,
) -> Result<K::Output> {
    let id_column = K::Element::PROPERTIES.len();
    let reads = Mask::from(Reads::<K>::bits()) | Mask::from(HAS_IDS && reads_id::<K>()) << id_column;
    table.launch(reads, Writes::<K>::bits().into(), 0..table.len(), |table| {
        let (rows, ids) = (table.rows(), if HAS_IDS { table.raw(id_column) } else { Raw::null() });
        // SAFETY: each call has a row of its own, and the kernel's views cannot be of a table that is borrowed mutably.
        table.device.run(table.len(), unsafe { each::<K, HAS_IDS>(&kernel.body, &rows, ids) }.labelled(kernel.label))
    })
}

impl<A: Aggregate> Vector<A> {
    /// Runs a kernel on each element, on the device. It does not wait for a GPU.
    pub fn for_each<K: ElementKernel<Element = A, Output = ()>>(&mut self, kernel: Kernel<'_, K>) -> Result<()> {
        self.reduce(kernel)
    }

    /// Runs a kernel on each element, and combines what it returns.
    pub fn reduce<K: ElementKernel<Element = A>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        each_row::<K, false>(self.table_mut(), kernel)
    }
}
