//! The launches of team kernels, and the store of what they return. Those over an array are in `array/tiles.rs`.

#![allow(unsafe_code)]

use crate::backend::{Device, InOrder, Work};
use crate::context::Context;
use crate::error::Result;
use crate::kernel::Kernel;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::data::Data;
use crate::kernel::masks::Every;
use crate::kernel::property::Properties;
use crate::kernel::raw::Rows;
use crate::kernel::team::{Team, TeamKernel, TeamOutput, position_in, slots_among};
use crate::storage::Vector;
use corpuscle_macros::{Data, helper, kernel};

/// Which rows the teams of a launch write.
#[helper]
pub(super) trait TeamRows: Data {
    /// What `Team::index` returns.
    type Index: Data + Copy;

    fn index_of(&self, team: usize) -> Self::Index;

    /// The row for one of a team's values, unless that lies past the end.
    fn row(&self, team: Self::Index, value: usize) -> Option<usize>;
}

/// Each team has the rows after those of the team before.
#[derive(Data)]
struct Consecutive {
    per_team: usize,
    len: usize,
}

#[helper]
impl TeamRows for Consecutive {
    type Index = usize;

    fn index_of(&self, team: usize) -> usize {
        team
    }

    fn row(&self, team: usize, value: usize) -> Option<usize> {
        let row = team * self.per_team + value;
        if row < self.len { Some(row) } else { None }
    }
}

#[kernel(index)]
fn each_team<K: TeamKernel<Team<LANES>, Output = ()>, const LANES: usize>(number: usize, body: &K) {
    body.call(Team::<LANES>::new(number));
}

#[kernel(index)]
unsafe fn store_team<K, R: TeamRows, T: Aggregate, const LANES: usize>(
    number: usize,
    body: &K,
    rows: &R,
    target: &Rows<T>,
) where
    K: TeamKernel<Team<LANES, R::Index>, Output: TeamOutput<LANES, Value = T>>,
{
    let team = Team::<LANES, R::Index>::new(rows.index_of(number));
    let output = body.call(team);
    for slot in 0..slots_among(<K::Output as TeamOutput<LANES>>::VALUES) {
        if let Some(row) = rows.row(team.index(), position_in(team, slot)) {
            target.store::<Every>(row, &output.value_in(slot));
        }
    }
}

/// Runs this many teams, and stores what they return.
///
/// # Safety
/// The target must have each of the rows, nothing else may use it, and no two values may have the same row.
pub(super) unsafe fn fill_rows<K, R: TeamRows, T: Aggregate, const LANES: usize>(
    device: &Device,
    teams: usize,
    kernel: Kernel<'_, K>,
    rows: &R,
    target: &Rows<T>,
) -> Result<()>
where
    K: TeamKernel<Team<LANES, R::Index>, Output: TeamOutput<LANES, Value = T>>,
{
    const { assert!(T::IS_FLAT, "a team cannot write a `List` or a `HostOnly`") };
    // SAFETY: the caller's promise.
    let store = unsafe { store_team::<K, R, T, LANES>(&kernel.body, rows, target) };
    device.run_teams(LANES, Work { count: teams, grain: 1 }, store.labelled(kernel.label), InOrder)
}

impl Context {
    /// Runs a [team kernel](crate::teams) for each of this many teams, on this rank's device. It does not wait for a GPU.
    ///
    /// Such a kernel returns nothing, so it acts through an [`Atomic`](crate::Atomic).
    ///
    /// ```
    /// use corpuscle::teams::Team;
    /// use corpuscle::{All, Atomic, Config, Vector, kernel};
    ///
    /// #[kernel(team)]
    /// fn count_odd(team: Team<64>, count: &Atomic<u32>) {
    ///     let odd = team.reduce(|lane| lane.index() as u32 % 2);
    ///     team.each(|lane| if lane.index() == 0 { count.add(0, odd); });
    /// }
    ///
    /// let context = Config::new().local()?;
    /// let mut count = Vector::<u32>::zeros(&context, 1)?;
    /// context.for_each_team(3, count_odd(&*count.to_atomic(All)?))?;
    /// assert_eq!(count.get(0)?, 96);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Vector::fill_by_teams`].
    pub fn for_each_team<K, const LANES: usize>(&self, teams: usize, kernel: Kernel<'_, K>) -> Result<()>
    where
        K: TeamKernel<Team<LANES>, Output = ()>,
    {
        let each = each_team::<K, LANES>(&kernel.body).labelled(kernel.label);
        self.device.run_teams(LANES, Work { count: teams, grain: 1 }, each, InOrder)
    }
}

impl<A: Aggregate> Vector<A> {
    /// Sets these properties of every element to what a [team kernel](crate::teams) returns. It does not wait for a GPU.
    ///
    /// If the kernel returns [`Lanes`](crate::teams::Lanes), lane `k` of team `t` gives element `t * LANES + k`. The last
    /// team has all its lanes too, and the values past the end are dropped. Otherwise team `t` gives element `t`.
    ///
    /// ```
    /// use corpuscle::teams::Team;
    /// use corpuscle::{All, Config, Vector, View, kernel};
    ///
    /// #[kernel(team)]
    /// fn row_sum(team: Team<32>, matrix: &View<f64>, width: usize) -> f64 {
    ///     let row = team.index() * width;
    ///     team.reduce(|lane| (lane.index()..width).step_by(32).map(|k| matrix.get(row + k)).sum::<f64>())
    /// }
    ///
    /// let context = Config::new().local()?;
    /// let matrix = Vector::from_slice(&context, &[0.5; 200])?;
    /// let mut sums = Vector::<f64>::zeros(&context, 2)?;
    /// sums.fill_by_teams(All, row_sum(&*matrix.to_kernel(All)?, 100))?;
    /// assert_eq!(sums.to_vec()?, [50.0, 50.0]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`for_each`](Self::for_each). It also fails, before the kernel runs, if that shares over 48 KiB, or if it
    /// prints or uses an `Atomic` outside a phase.
    pub fn fill_by_teams<P, K, const LANES: usize>(&mut self, _properties: P, kernel: Kernel<'_, K>) -> Result<()>
    where
        P: Properties<A>,
        K: TeamKernel<Team<LANES>, Output: TeamOutput<LANES, Value = P::Value>>,
    {
        let table = self.table_mut();
        let rows = Consecutive { per_team: K::Output::VALUES, len: table.len() };
        let teams = rows.len.div_ceil(rows.per_team);
        table.launch(0, P::MASK.into(), 0..rows.len, |table| {
            // SAFETY: each value has a row of its own below the length, and the table is borrowed mutably.
            unsafe { fill_rows::<K, _, _, LANES>(&table.device, teams, kernel, &rows, &table.rows_of::<A, P>()) }
        })
    }
}
