//! Values and vectors between ranks.

use crate::common::{Suite, assert_error};
use crate::named;
use corpuscle::{Context, ErrorKind, List, Max, Result, Vector};
use std::collections::BTreeMap;

fn reductions_and_prefix_sums(context: &Context) -> Result<()> {
    let rank = context.rank();
    let ranks = context.ranks();
    assert_eq!(context.all_reduce((rank + 1, Max(rank)))?, (ranks * (ranks + 1) / 2, Max(ranks - 1)));
    assert_eq!(context.exclusive_scan((rank + 1, 0.5))?, (rank * (rank + 1) / 2, rank as f64 / 2.0));
    Ok(())
}

fn serde_values(context: &Context) -> Result<()> {
    let value = |rank: usize| BTreeMap::from([(format!("rank {rank}"), vec![Some(rank); rank])]);
    let rank = context.rank();
    let all = (0..context.ranks()).map(value).collect::<Vec<_>>();
    for root in [0, context.ranks() - 1] {
        assert_eq!(context.gather(root, &value(rank))?, all[..if rank == root { all.len() } else { 0 }]);
        assert_eq!(context.scatter(root, if rank == root { &all } else { &[] })?, value(rank));
        assert_eq!(context.broadcast(root, &value(rank))?, value(root));
    }
    assert_error(context.broadcast(context.ranks(), &1), ErrorKind::Input, "there is no rank");
    assert_error(context.scatter::<u8>(0, &[]), ErrorKind::Input, "0 parts");
    assert_error(context.exchange(&[(99, 1)][..usize::from(rank == 0)]), ErrorKind::Input, "there is no rank 99");
    if context.ranks() > 1 {
        let mixed =
            if rank == 0 { context.broadcast(0, &1_u32).map(drop) } else { context.broadcast(0, &1_f32).map(drop) };
        assert_error(mixed, ErrorKind::Communication, "`broadcast` of `f32`");
    }
    Ok(())
}

fn vectors(context: &Context) -> Result<()> {
    let elements = |rank: usize| (0..rank as u8 + 2).step_by(2).map(move |k| (rank, List::from(vec![k; k.into()])));
    let rank = context.rank();
    let root = context.ranks() / 2;
    let own = Vector::from_slice(context, &elements(rank).collect::<Vec<_>>())?;
    let all = context.gather_vector(root, &own)?;
    assert!(all.iter()?.eq((0..context.ranks()).filter(|_| rank == root).flat_map(elements)));
    let counts: Vec<_> = (0..context.ranks()).map(|rank| elements(rank).count()).collect();
    assert_eq!(context.scatter_vector(root, &all, &counts)?, own);
    assert!(context.broadcast_vector(root, &own)?.iter()?.eq(elements(root)));
    assert_error(
        context.scatter_vector(root, &own, &vec![9; context.ranks()]),
        ErrorKind::Input,
        "the counts add up to",
    );
    Ok(())
}

fn long_and_short_messages_arrive_intact(context: &Context) -> Result<()> {
    let rank = context.rank();
    let ranks = context.ranks();
    let words = |from: usize, bytes: usize| (0..bytes / 8).map(move |k| k.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ from);
    let next = (rank + 1) % ranks;
    let previous = (rank + ranks - 1) % ranks;
    for bytes in [0, 8, 64 << 10, 16 << 20] {
        let vector: Vector<_> = words(rank, bytes).collect();
        let received = context.exchange_vectors(&[(next, &vector), (rank, &vector)])?;
        assert!(received.iter().map(|(from, _)| *from).eq([rank.min(previous), rank.max(previous)]));
        assert!(received.iter().all(|(from, vector)| vector.into_iter().eq(words(*from, bytes))));
    }
    // Only the odd ranks send, and only to rank 0.
    let received = context.exchange(&[(0, rank), (0, 100 + rank)][..2 * (rank % 2)])?;
    assert!(
        received
            .into_iter()
            .eq((1..ranks).step_by(2).filter(|_| rank == 0).flat_map(|from| [(from, from), (from, 100 + from)]))
    );
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![reductions_and_prefix_sums, serde_values, vectors, long_and_short_messages_arrive_intact],
    );
}
