use super::{Buffer, Distinct, RowMap, RowMoves, SubColumn, Table, copy_within, gather_rows, store_on_host};
use crate::backend::Device;
use crate::kernel::aggregate::PropertyInfo;
use std::panic::{AssertUnwindSafe, catch_unwind};

fn ten_pairs() -> Table {
    let mut table = Table::new(Device::host(), [PropertyInfo::of::<[u32; 2]>("pair")]);
    table.resize(10).unwrap();
    table
}

#[test]
fn safe_code_of_the_library_cannot_leave_a_table() {
    let attempts: [fn(&mut Table); 7] = [
        |table| _ = table.view::<u64>(0),
        |table| _ = table.view::<[u32; 2]>(SubColumn { column: 0, first_scalar: 1 }),
        |table| _ = table.rows::<[u32; 3]>(),
        |table| _ = table.target::<u32>(0, 0..1000),
        |table| store_on_host::<[u32; 2]>(table, 0, 10..11, [[1, 2]]),
        |table| _ = copy_within(table, 1, RowMoves { count: 1000, from: RowMap::repeated(0), to: RowMap::from(0) }),
        |table| {
            let mut twice = Distinct::new(Device::host());
            twice.open().upload(&[3, 3]).unwrap();
            _ = gather_rows(table, &twice);
        },
    ];
    for (number, attempt) in attempts.into_iter().enumerate() {
        assert!(catch_unwind(AssertUnwindSafe(|| attempt(&mut ten_pairs()))).is_err(), "attempt {number}");
    }
}

#[test]
fn a_listed_row_is_checked_on_the_device() {
    let mut far = Buffer::new(Device::host());
    far.upload(&[1000]).unwrap();
    let moves = RowMoves { count: 1, from: RowMap::from(0), to: RowMap::listed(&far, 0) };
    let refusal = copy_within(&mut ten_pairs(), 1, moves).unwrap_err();
    assert!(refusal.to_string().contains("index 1000 is out of bounds"), "{refusal}");
}
