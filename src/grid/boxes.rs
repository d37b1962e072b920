//! Copies boxes of numbers within a rank and between ranks, as transposes and changes of resolution need.
//!
//! Unlike a `routing::Plan`, which lists rows, this keeps only the corners of each box. All boxes have three axes, and
//! the first is the fastest at both ends of a copy, so no copy is scattered.

#![allow(unsafe_code)]

use super::extent::{Extent, ends, shifted, starts, volume};
use super::strides::Strides;
use crate::backend::{Device, Memory, Side};
use crate::comm::Message;
use crate::context::Context;
use crate::error::Result;
use crate::kernel::aggregate::{Aggregate, zero};
use crate::kernel::label::label;
use crate::kernel::raw::Raw;
use crate::parallel::{BoxKernels, Line, March, reduce_over_box_with};
use crate::routing::{Flow, Mailbox, Segment};
use crate::storage::Table;
use corpuscle_macros::{Aggregate, helper, kernel};

const PLANNING: &str = "the planning of an exchange of boxes";
/// The numbers that a GPU's thread has in flight.
const BATCH: usize = 4;

/// Where the floats of a box lie on the device.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Floats {
    address: usize,
    /// The floats that are allocated there, and the size of one.
    len: usize,
    bytes: usize,
    /// Index 0 would be this many floats in, and a step along each axis so many more.
    offset: i64,
    steps: [i64; 3],
}

impl Floats {
    pub fn new<const D: usize>(address: usize, len: usize, bytes: usize, strides: &Strides<D>) -> Self {
        let steps = std::array::from_fn(|axis| strides.steps.get(axis).copied().unwrap_or(0));
        Self { address, len, bytes, offset: strides.row([0; D]) as i64, steps }
    }

    /// A box without gaps at the start of some memory, in which the axes come in this order from the fastest on.
    pub fn packed(memory: &Memory, bytes: usize, extent: &Extent<3>, order: [usize; 3]) -> Self {
        let ordered = Strides::dense(&order.map(|axis| extent[axis].clone()));
        let mut floats = Self::new(memory.address(), memory.bytes() / bytes, bytes, &ordered);
        for (axis, step) in order.into_iter().zip(ordered.steps) {
            floats.steps[axis] = step;
        }
        floats
    }

    /// The same box, so many floats further on.
    pub fn after(self, floats: usize) -> Self {
        Self { offset: self.offset + floats as i64, ..self }
    }

    /// The real or the imaginary parts, if these are complex numbers side by side along the first axis.
    pub fn part_of_pairs(self, part: usize) -> Self {
        Self { steps: [2, self.steps[1], self.steps[2]], ..self.after(part) }
    }

    fn has(&self, extent: &Extent<3>) -> bool {
        let last = ends(extent).map(|end| end - 1);
        self.place(starts(extent)) <= self.place(last) && self.place(last) < self.len
    }
}

#[helper]
impl Floats {
    fn place(&self, index: [i64; 3]) -> usize {
        (self.offset + index[0] * self.steps[0] + index[1] * self.steps[1] + index[2] * self.steps[2]) as usize
    }

    fn words<W: Aggregate>(&self) -> Raw<W> {
        Raw::<W>::at(self.address, 0)
    }
}

/// Each plane of some columns of floats, in the table of a dense grid.
pub(super) fn planes_of<const D: usize>(
    table: &Table,
    strides: &Strides<D>,
    columns: &[usize],
) -> impl Iterator<Item = Floats> {
    columns.iter().flat_map(move |&position| {
        let column = &table.columns[position];
        let planes = column.planes(Side::Device);
        column.scalars.iter().enumerate().map(move |(plane, scalar)| {
            Floats::new(planes.after(plane * scalar.bytes()).address(), table.len(), scalar.bytes(), strides)
        })
    })
}

#[kernel(index)]
unsafe fn copy_line<W: Aggregate>(line: Line<3>, from: &Floats, to: &Floats) {
    let source = from.place(line.first);
    let target = to.place(line.first);
    for k in 0..line.len as usize {
        to.words::<W>()
            .set(target + k * to.steps[0] as usize, from.words::<W>().get(source + k * from.steps[0] as usize));
    }
}

#[kernel(index)]
unsafe fn copy_march<W: Aggregate + Copy>(march: March<3>, from: &Floats, to: &Floats) {
    let source = from.place(march.first);
    let target = to.place(march.first);
    let mut words = [zero::<W>(); BATCH];
    for k in 0..BATCH {
        if k < march.len as usize {
            words[k] = from.words::<W>().get(source + k * from.steps[2] as usize);
        }
    }
    for k in 0..BATCH {
        if k < march.len as usize {
            to.words::<W>().set(target + k * to.steps[2] as usize, words[k]);
        }
    }
}

/// Copies a box to the indices that are a shift further on.
///
/// # Safety
/// Both must be memory of the device, and nothing else may use that box of the target.
unsafe fn copy_box(device: &Device, from: Floats, extent: &Extent<3>, to: Floats, shift: [i64; 3]) -> Result<()> {
    let to = Floats { offset: to.place(shift) as i64, ..to };
    assert!(from.bytes == to.bytes && from.has(extent) && to.has(extent));
    // SAFETY: the caller's promise, and both have the box.
    unsafe {
        match from.bytes {
            4 => copy_words::<u32>(device, &from, extent, &to),
            _ => copy_words::<u64>(device, &from, extent, &to),
        }
    }
}

unsafe fn copy_words<W: Aggregate + Copy>(
    device: &Device,
    from: &Floats,
    extent: &Extent<3>,
    to: &Floats,
) -> Result<()> {
    assert!(from.bytes == W::BYTES);
    // SAFETY: the promise of `copy_box`.
    let on_line = unsafe { copy_line::<W>(from, to) };
    // SAFETY: the same.
    let on_march = unsafe { copy_march::<W>(from, to) };
    let kernels = BoxKernels {
        label: label!("copy_box"),
        on_line: &on_line.body,
        on_march: &on_march.body,
        batch: Some(BATCH),
        wants_few_threads: false,
    };
    device.count_traffic(kernels.label, || 2 * volume(extent) * W::BYTES);
    reduce_over_box_with(device, None, extent, kernels)
}

/// A box that one rank wants of another, which must not be empty.
#[derive(Clone)]
pub(super) struct Piece {
    pub peer: usize,
    /// Its indices at the source.
    pub extent: Extent<3>,
    /// What they are higher by at the target.
    pub shift: [i64; 3],
}

impl Piece {
    pub fn new(peer: usize, extent: Extent<3>) -> Self {
        Self { peer, extent, shift: [0; 3] }
    }
}

/// The boxes that a rank has messages for at one end of an exchange, by their indices there.
#[derive(Default)]
struct End {
    boxes: Vec<Extent<3>>,
    segments: Vec<Segment>,
}

impl End {
    fn add(&mut self, peer: usize, extent: Extent<3>) {
        self.segments.push(Segment { peer, rows: volume(&extent) });
        self.boxes.push(extent);
    }

    /// Each box, and where it lies among the messages.
    fn in_messages<'a>(&'a self, messages: &'a Memory, bytes: usize) -> impl Iterator<Item = (&'a Extent<3>, Floats)> {
        let mut before = 0;
        self.boxes.iter().map(move |extent| {
            let floats = Floats::packed(messages, bytes, extent, [0, 1, 2]).after(before);
            before += volume(extent);
            (extent, floats)
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    /// To the ranks that wanted the pieces.
    There,
    Back,
}

#[derive(Default)]
pub(super) struct BoxExchange {
    source: End,
    target: End,
    own: Vec<Piece>,
}

impl BoxExchange {
    /// The exchange that fetches what each rank wants. It makes room in the mailbox for floats of so many bytes.
    ///
    /// Collective.
    pub fn plan(context: &Context, wanted: Vec<Piece>, mailbox: &mut Mailbox, bytes: usize) -> Result<Self> {
        let (own, remote): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|piece| piece.peer == context.rank());
        let mut exchange = Self { own, ..Self::default() };
        let mut requests = Vec::new();
        for Piece { peer, extent, shift } in remote {
            exchange.target.add(peer, shifted(&extent, shift));
            let corners = extent.into_iter().flat_map(|range| [range.start as u64, range.end as u64]);
            requests.push(Message::of_numbers(peer, corners));
        }
        for request in context.comm.deliver(PLANNING, Ok(requests))? {
            let corners: Vec<_> = request.numbers().map(|number| number as i64).collect();
            exchange.source.add(request.peer, std::array::from_fn(|axis| corners[2 * axis]..corners[2 * axis + 1]));
        }
        let reserved = [Way::There, Way::Back].into_iter().try_for_each(|way| {
            let (leaving, arriving) = exchange.ends(way);
            mailbox.reserve(context, Flow { sends: &leaving.segments, receives: &arriving.segments }, bytes)
        });
        context.comm.all_reduce(PLANNING, reserved)?;
        Ok(exchange)
    }

    fn ends(&self, way: Way) -> (&End, &End) {
        if way == Way::There { (&self.source, &self.target) } else { (&self.target, &self.source) }
    }

    /// Copies every piece. Only the peers take part.
    ///
    /// # Safety
    /// Both must be memory of the context's device, and apart. Nothing else may use `to`.
    pub unsafe fn send(
        &self,
        context: &Context,
        mailbox: &mut Mailbox,
        way: Way,
        from: Floats,
        to: Floats,
    ) -> Result<()> {
        // SAFETY: the caller's promise, and the mailbox is borrowed mutably.
        let copy = |from, extent: &Extent<3>, to, shift| unsafe { copy_box(&context.device, from, extent, to, shift) };
        let (leaving, arriving) = self.ends(way);
        let flow = Flow { sends: &leaving.segments, receives: &arriving.segments };
        let transit = mailbox.post_with(context, flow, from.bytes, |messages| {
            leaving
                .in_messages(messages, from.bytes)
                .try_for_each(|(extent, packed)| copy(from, extent, packed, [0; 3]))
        })?;
        let own = self.own.iter().try_for_each(|Piece { extent, shift, .. }| match way {
            Way::There => copy(from, extent, to, *shift),
            Way::Back => copy(from, &shifted(extent, *shift), to, shift.map(|along| -along)),
        });
        let Some(messages) = mailbox.receive(transit)? else { return own };
        own?;
        arriving.in_messages(messages, to.bytes).try_for_each(|(extent, packed)| copy(packed, extent, to, [0; 3]))
    }
}
