//! Random sequences of operations, against a plain `Vec`.

use crate::common::{Dice, Suite};
use crate::named;
use corpuscle::{Aggregate, All, Context, ErrorKind, HostOnly, List, Merge, Result, Side, Vector, kernel};

#[derive(Aggregate, Clone, Debug, PartialEq)]
struct Item {
    key: i16,
    pair: [f64; 2],
    flag: bool,
    list: List<u32>,
    name: HostOnly<String>,
}

fn item(dice: &mut Dice) -> Item {
    let (key, pair) = (dice.below(200) as i16 - 100, [dice.between(-1.0, 1.0), dice.between(0.0, 9.0)]);
    let list = (0..dice.below(4) as u32).collect();
    Item { key, pair, flag: dice.flip(), list, name: HostOnly::new(key.to_string()) }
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
    item.list.items_mut().iter_mut().take(1).for_each(|first| *first += 1);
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

fn merged(rule: Merge, old: &Item, new: &Item) -> (i16, [f64; 2], bool) {
    let pair = |both: fn(f64, f64) -> f64| [0, 1].map(|k| both(old.pair[k], new.pair[k]));
    match rule {
        Merge::Add => (old.key.wrapping_add(new.key), pair(|a, b| a + b), old.flag | new.flag),
        Merge::Min => (old.key.min(new.key), pair(f64::min), old.flag & new.flag),
        Merge::Max => (old.key.max(new.key), pair(f64::max), old.flag | new.flag),
        _ => (new.key, new.pair, new.flag),
    }
}

fn operate(context: &Context, dice: &mut Dice, vector: &mut Vector<Item>, model: &mut Vec<Item>) -> Result<()> {
    let (len, three) = (model.len(), (Item::KEY, Item::PAIR, Item::FLAG));
    let (start, new) = (dice.below(len + 1), item(dice));
    let range = start..start + dice.below(len - start + 1);
    let others: Vec<_> = range.clone().map(|_| item(dice)).collect();
    let mut other = Vector::new(context);
    if dice.flip() { other.upload(&others) } else { other.extend_from_slice(&others) }?;
    let targets: Vec<_> = range.clone().map(|_| dice.below(len)).collect();
    let list = Vector::from_slice(context, &targets)?;
    let rule = [Merge::Replace, Merge::Add, Merge::Min, Merge::Max][dice.below(4)];
    let mut merge = |targets: &mut dyn Iterator<Item = usize>| {
        targets
            .zip(&others)
            .for_each(|(k, new)| (model[k].key, model[k].pair, model[k].flag) = merged(rule, &model[k], new));
    };
    let refusable = |outcome: Result<()>| {
        outcome.or_else(|cause| if cause.kind() == ErrorKind::Stale { Ok(()) } else { Err(cause) })
    };
    match dice.below(34) {
        0 => vector.push(new.clone()).map(|()| model.push(new)),
        1 => vector.extend_from_slice(&others).map(|()| model.extend(others)),
        2 => vector.resize(start + 30).map(|()| model.resize(start + 30, Item::zero())),
        3 => vector.insert(start, new.clone()).map(|()| model.insert(start, new)),
        4 if start < len => vector.remove(start).map(|gone| assert_eq!(gone, model.remove(start))),
        5 if start < len => vector.swap_remove(start).map(|gone| assert_eq!(gone, model.swap_remove(start))),
        6 if start < len => vector.set(start, new.clone()).map(|()| model[start] = new),
        7 => vector.pop().map(|gone| assert_eq!(gone, model.pop())),
        8 => vector
            .retain_on_host(|item| item.key % 5 != 0)
            .map(|removed| assert_eq!(removed, model.extract_if(.., |item| item.key % 5 == 0).count())),
        9 => {
            vector.truncate(range.end + 5);
            model.truncate(range.end + 5);
            vector.shrink_to_fit()
        }
        10 => vector.reserve(dice.below(500)),
        11 => vector
            .update(range.clone(), |_, item| stir_by_hand(item))
            .map(|()| model[range].iter_mut().for_each(stir_by_hand)),
        12 | 13 => vector.for_each(stir()).map(|()| model.iter_mut().for_each(stir_by_hand)),
        14 => vector
            .for_each(number())
            .map(|()| model.iter_mut().enumerate().for_each(|(k, item)| item.pair = [k as f64, 0.5])),
        15 => refusable(vector.host_to_device((Item::KEY, Item::LIST), range)),
        16 => refusable(vector.device_to_host((Item::PAIR, Item::LIST), range)),
        17 => refusable(vector.host_to_device_numa(All, range)),
        18 => refusable(vector.device_to_host_async(three, range, || Ok(()))),
        19 if vector.is_current(Side::Host, All) => vector.host_to_device_overwrite(All, range),
        20 => vector.try_clone().map(|clone| *vector = clone),
        21 if len < 200 => vector.append(&other, All, All).map(|()| model.extend(others)),
        22 => vector
            .append_on_host(&other, Item::PAIR, Item::PAIR)
            .map(|()| model.extend(others.iter().map(|item| Item { pair: item.pair, ..Item::zero() }))),
        23 => vector.merge_on_host(rule, &other, three, three, start).map(|()| merge(&mut { range })),
        24 => vector.merge(rule, &other, three, three, start).map(|()| merge(&mut { range })),
        25 => vector.merge_on_host(rule, &other, three, three, &list).map(|()| merge(&mut targets.into_iter())),
        26 => vector.merge(rule, &other, three, three, &list).map(|()| merge(&mut targets.into_iter())),
        27 => {
            vector.scatter(&list, &other).map(|()| targets.into_iter().zip(others).for_each(|(k, new)| model[k] = new))
        }
        28 => vector.sort_by_key(key()).map(|()| model.sort_by_key(|item| item.key)),
        29 if dice.flip() => {
            vector.retain(flag()).map(|removed| assert_eq!(removed, model.extract_if(.., |item| !item.flag).count()))
        }
        30 if start < len => {
            vector.component_mut(Item::PAIR, 1).map(|seconds| (seconds[start], model[start].pair[1]) = (7.0, 7.0))
        }
        31 => vector.gather(&list)?.to_vec().map(|found| assert!(found.iter().eq(targets.iter().map(|&k| &model[k])))),
        32 => vector.column(Item::KEY).map(|keys| assert!(keys.iter().eq(model.iter().map(|item| &item.key)))),
        // Looking at a clone leaves the vector's own copies as stale as they are.
        _ => vector.try_clone()?.to_vec().map(|found| assert_eq!(&found, model)),
    }
}

fn it_behaves_as_a_vec(context: &Context) -> Result<()> {
    for seed in 0..25 {
        let (mut dice, mut vector, mut model) = (Dice::new(seed), Vector::new(context), Vec::new());
        (0..120).try_for_each(|_| operate(context, &mut dice, &mut vector, &mut model))?;
        assert_eq!(vector.to_vec()?, model, "seed {seed}");
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![it_behaves_as_a_vec]);
}
