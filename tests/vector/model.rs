//! Random sequences of operations, against a plain `Vec`.

use crate::common::Suite;
use crate::named;
use corpuscle::{Aggregate, All, Context, ErrorKind, HostOnly, List, Merge, Result, Side, Vector, kernel};
use proptest::collection::vec;
use proptest::prelude::{Just, Strategy, any, prop_oneof};
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::ops::Range;

const SEQUENCES: u32 = 40;
const LONGEST_SEQUENCE: usize = 150;

#[derive(Aggregate, Clone, Debug, PartialEq)]
struct Item {
    key: i16,
    pair: [f64; 2],
    flag: bool,
    list: List<u32>,
    name: HostOnly<String>,
}

#[kernel]
fn stir(item: &mut Item) {
    item.key += 3;
    if !item.list.is_empty() {
        item.list.set(0, item.list.get(0) + 1);
    }
}

fn stir_by_hand(item: &mut Item) {
    item.key = item.key.wrapping_add(3);
    if let Some(first) = item.list.items_mut().first_mut() {
        *first += 1;
    }
}

#[kernel]
fn number(item: &mut Item, #[index] index: usize) {
    item.pair = [index as f64, 0.5];
}

#[kernel]
fn key(item: &Item) -> i16 {
    item.key
}

#[kernel]
fn flag(item: &Item) -> bool {
    item.flag
}

/// Merges the three flat properties.
fn merge_by_hand(rule: Merge, old: &mut Item, new: &Item) {
    let pair = |both: fn(f64, f64) -> f64| [0, 1].map(|k| both(old.pair[k], new.pair[k]));
    (old.key, old.pair, old.flag) = match rule {
        Merge::Add => (old.key.wrapping_add(new.key), pair(|a, b| a + b), old.flag | new.flag),
        Merge::Min => (old.key.min(new.key), pair(f64::min), old.flag & new.flag),
        Merge::Max => (old.key.max(new.key), pair(f64::max), old.flag | new.flag),
        _ => (new.key, new.pair, new.flag),
    };
}

/// A range of a vector whose length is not known yet.
#[derive(Clone, Debug)]
struct Span {
    start: Index,
    len: Index,
}

impl Span {
    fn within(&self, len: usize) -> Range<usize> {
        let start = self.start.index(len + 1);
        start..start + self.len.index(len - start + 1)
    }
}

/// The elements of a second vector, and the side that they are written on.
#[derive(Clone, Debug)]
struct Other {
    items: Vec<Item>,
    side: Side,
}

impl Other {
    fn to_vector(&self, context: &Context) -> Result<Vector<Item>> {
        let mut vector = Vector::new(context);
        match self.side {
            Side::Host => vector.extend_from_slice(&self.items)?,
            Side::Device => vector.upload(&self.items)?,
        }
        Ok(vector)
    }
}

#[derive(Clone, Debug)]
enum Operation {
    Push(Item),
    Extend(Vec<Item>),
    Resize(usize),
    Insert(Index, Item),
    Remove(Index),
    SwapRemove(Index),
    Set(Index, Item),
    SetComponent(Index),
    Pop,
    RetainOnHost,
    TruncateAndShrink(usize),
    Reserve(usize),
    Update(Span),
    Stir,
    Number,
    Sort,
    Retain,
    ToDevice(Span),
    ToHost(Span),
    ToDeviceNuma(Span),
    ToHostAsync(Span),
    OverwriteDevice(Span),
    ReplaceByClone,
    Append(Other),
    AppendPairsOnHost(Other),
    MergeAt { rule: Merge, side: Side, other: Other, offset: Index },
    MergeListed { rule: Merge, side: Side, other: Other, targets: Vec<Index> },
    Scatter { other: Other, targets: Vec<Index> },
    CheckGather(Vec<Index>),
    CheckKeys,
    CheckClone,
}

/// The most elements of a second vector.
const MOST_OTHERS: usize = 40;

fn item() -> impl Strategy<Value = Item> {
    (-100..100_i16, -1.0..1.0, 0.0..9.0, any::<bool>(), 0..4_u32).prop_map(|(key, first, second, flag, items)| Item {
        key,
        pair: [first, second],
        flag,
        list: (0..items).collect(),
        name: HostOnly::new(key.to_string()),
    })
}

fn operation() -> impl Strategy<Value = Operation> {
    use Operation::*;
    let index = any::<Index>;
    let indices = || vec(index(), MOST_OTHERS);
    let span = || (index(), index()).prop_map(|(start, len)| Span { start, len });
    let side = || select(&[Side::Host, Side::Device]);
    let rule = || select(&[Merge::Replace, Merge::Add, Merge::Min, Merge::Max]);
    let other = || (vec(item(), 0..=MOST_OTHERS), side()).prop_map(|(items, side)| Other { items, side });
    prop_oneof![
        item().prop_map(Push),
        vec(item(), 0..=MOST_OTHERS).prop_map(Extend),
        (0..200_usize).prop_map(Resize),
        (index(), item()).prop_map(|(at, item)| Insert(at, item)),
        index().prop_map(Remove),
        index().prop_map(SwapRemove),
        (index(), item()).prop_map(|(at, item)| Set(at, item)),
        index().prop_map(SetComponent),
        Just(Pop),
        Just(RetainOnHost),
        (0..200_usize).prop_map(TruncateAndShrink),
        (0..500_usize).prop_map(Reserve),
        span().prop_map(Update),
        Just(Stir),
        Just(Number),
        Just(Sort),
        Just(Retain),
        span().prop_map(ToDevice),
        span().prop_map(ToHost),
        span().prop_map(ToDeviceNuma),
        span().prop_map(ToHostAsync),
        span().prop_map(OverwriteDevice),
        Just(ReplaceByClone),
        other().prop_map(Append),
        other().prop_map(AppendPairsOnHost),
        (rule(), side(), other(), index()).prop_map(|(rule, side, other, offset)| MergeAt {
            rule,
            side,
            other,
            offset
        }),
        (rule(), side(), other(), indices()).prop_map(|(rule, side, other, targets)| MergeListed {
            rule,
            side,
            other,
            targets
        }),
        (other(), indices()).prop_map(|(other, targets)| Scatter { other, targets }),
        indices().prop_map(CheckGather),
        Just(CheckKeys),
        Just(CheckClone),
    ]
}

/// A transfer may be refused, which must leave the vector as it was.
fn allow_refusal(outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(refusal) if refusal.kind() == ErrorKind::Stale => Ok(()),
        other => other,
    }
}

/// Does the same to a vector and to its model.
fn apply(context: &Context, operation: Operation, vector: &mut Vector<Item>, model: &mut Vec<Item>) -> Result<()> {
    use Operation::*;
    let len = model.len();
    let flat = (Item::KEY, Item::PAIR, Item::FLAG);
    let rows_of = |indices: &[Index]| indices.iter().map(|index| index.index(len)).collect::<Vec<_>>();
    match operation {
        // These need an element to work on.
        Remove(_)
        | SwapRemove(_)
        | Set(..)
        | SetComponent(_)
        | MergeListed { .. }
        | Scatter { .. }
        | CheckGather(_)
            if len == 0 => {}
        Push(item) => {
            vector.push(item.clone())?;
            model.push(item);
        }
        Extend(items) => {
            vector.extend_from_slice(&items)?;
            model.extend(items);
        }
        Resize(len) => {
            vector.resize(len)?;
            model.resize(len, Item::zero());
        }
        Insert(at, item) => {
            vector.insert(at.index(len + 1), item.clone())?;
            model.insert(at.index(len + 1), item);
        }
        Remove(at) => assert_eq!(vector.remove(at.index(len))?, model.remove(at.index(len))),
        SwapRemove(at) => assert_eq!(vector.swap_remove(at.index(len))?, model.swap_remove(at.index(len))),
        Set(at, item) => {
            vector.set(at.index(len), item.clone())?;
            model[at.index(len)] = item;
        }
        SetComponent(at) => {
            vector.component_mut(Item::PAIR, 1)?[at.index(len)] = 7.0;
            model[at.index(len)].pair[1] = 7.0;
        }
        Pop => assert_eq!(vector.pop()?, model.pop()),
        RetainOnHost => {
            model.retain(|item| item.key % 5 != 0);
            assert_eq!(vector.retain_on_host(|item| item.key % 5 != 0)?, len - model.len());
        }
        TruncateAndShrink(len) => {
            vector.truncate(len);
            vector.shrink_to_fit()?;
            model.truncate(len);
        }
        Reserve(more) => vector.reserve(more)?,
        Update(span) => {
            vector.update(span.within(len), |_, item| stir_by_hand(item))?;
            model[span.within(len)].iter_mut().for_each(stir_by_hand);
        }
        Stir => {
            vector.for_each(stir())?;
            model.iter_mut().for_each(stir_by_hand);
        }
        Number => {
            vector.for_each(number())?;
            for (index, item) in model.iter_mut().enumerate() {
                item.pair = [index as f64, 0.5];
            }
        }
        Sort => {
            vector.sort_by_key(key())?;
            model.sort_by_key(|item| item.key);
        }
        Retain => {
            model.retain(|item| item.flag);
            assert_eq!(vector.retain(flag())?, len - model.len());
        }
        ToDevice(span) => allow_refusal(vector.host_to_device((Item::KEY, Item::LIST), span.within(len)))?,
        ToHost(span) => allow_refusal(vector.device_to_host((Item::PAIR, Item::LIST), span.within(len)))?,
        ToDeviceNuma(span) => allow_refusal(vector.host_to_device_numa(All, span.within(len)))?,
        ToHostAsync(span) => allow_refusal(vector.device_to_host_async(flat, span.within(len), || Ok(())))?,
        OverwriteDevice(span) => {
            if vector.is_current(Side::Host, All) {
                vector.host_to_device_overwrite(All, span.within(len))?;
            }
        }
        ReplaceByClone => *vector = vector.try_clone()?,
        Append(other) => {
            vector.append(&other.to_vector(context)?, All, All)?;
            model.extend(other.items);
        }
        AppendPairsOnHost(other) => {
            vector.append_on_host(&other.to_vector(context)?, Item::PAIR, Item::PAIR)?;
            model.extend(other.items.iter().map(|item| Item { pair: item.pair, ..Item::zero() }));
        }
        MergeAt { rule, side, mut other, offset } => {
            let offset = offset.index(len + 1);
            other.items.truncate(len - offset);
            match side {
                Side::Host => vector.merge_on_host(rule, &other.to_vector(context)?, flat, flat, offset)?,
                Side::Device => vector.merge(rule, &other.to_vector(context)?, flat, flat, offset)?,
            }
            for (old, new) in model[offset..].iter_mut().zip(&other.items) {
                merge_by_hand(rule, old, new);
            }
        }
        MergeListed { rule, side, other, targets } => {
            let rows = rows_of(&targets[..other.items.len()]);
            let list = Vector::from_slice(context, &rows)?;
            match side {
                Side::Host => vector.merge_on_host(rule, &other.to_vector(context)?, flat, flat, &list)?,
                Side::Device => vector.merge(rule, &other.to_vector(context)?, flat, flat, &list)?,
            }
            for (row, new) in rows.into_iter().zip(&other.items) {
                merge_by_hand(rule, &mut model[row], new);
            }
        }
        Scatter { other, targets } => {
            let rows = rows_of(&targets[..other.items.len()]);
            vector.scatter(&Vector::from_slice(context, &rows)?, &other.to_vector(context)?)?;
            for (row, new) in rows.into_iter().zip(other.items) {
                model[row] = new;
            }
        }
        CheckGather(indices) => {
            let rows = rows_of(&indices);
            let gathered = vector.gather(&Vector::from_slice(context, &rows)?)?;
            assert!(gathered.to_vec()?.iter().eq(rows.iter().map(|&row| &model[row])));
        }
        CheckKeys => assert!(vector.column(Item::KEY)?.iter().eq(model.iter().map(|item| &item.key))),
        // Looking at a clone leaves the vector's own copies as stale as they are.
        CheckClone => assert_eq!(&vector.try_clone()?.to_vec()?, model),
    }
    Ok(())
}

fn it_behaves_as_a_vec(context: &Context) -> Result<()> {
    let config =
        Config { cases: SEQUENCES, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&vec(operation(), 0..=LONGEST_SEQUENCE), |operations| {
        let mut vector = Vector::new(context);
        let mut model = Vec::new();
        for operation in operations {
            apply(context, operation, &mut vector, &mut model)?;
        }
        assert_eq!(vector.to_vec()?, model);
        Ok(())
    });
    if let Err(shortest_failure) = outcome {
        panic!("{shortest_failure}");
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![it_behaves_as_a_vec]);
}
