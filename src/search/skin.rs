//! The skin check on the device, so that a pair loop can start before the host knows whether its list still holds.
//!
//! A launch that knows the new positions notes each particle's displacement in a `Gauge`, which keeps the largest. The
//! next pair loop is queued at once, behind a `Gate` that reads the gauge. If the list is due, its calls do nothing. In
//! either case its first call hands the reading to the host, which so decides while the loop runs.
//!
//! A reading is one word: the serial number of the measurement, and then the first bits of the displacement's square. So
//! an atomic maximum updates it, and nothing needs clearing. Two words take turns, since a loop reads one and fills the next.

#![allow(unsafe_code)]

use crate::backend::{Device, Plain, Work};
use crate::error::Result;
use crate::kernel::raw::Raw;
use crate::math::{Real, VecN};
use crate::storage::{Buffer, Readout, Table};
use corpuscle_macros::{Data, helper, kernel};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A reading has the exponent of the square and 13 bits of its fraction.
const SQUARE_BITS: u64 = 24;
const DROPPED_BITS: u64 = 63 - SQUARE_BITS;
const SQUARE_MASK: u64 = (1 << SQUARE_BITS) - 1;

/// Rounds up. The order of the results is that of the squares, with NaN last.
#[helper]
fn first_bits(square: f64) -> u32 {
    let without_sign = square.to_bits() << 1 >> 1;
    without_sign.div_ceil(1 << DROPPED_BITS).min(SQUARE_MASK) as u32
}

#[helper]
fn displacement_in(reading: u64) -> f64 {
    f64::from_bits((reading & SQUARE_MASK) << DROPPED_BITS).sqrt()
}

/// The displacement that a gauge would give for this square. Whatever else measures one rounds it so, or the steps at which
/// lists are rebuilt would depend on the back end.
pub(crate) fn gauged_displacement(square: f64) -> f64 {
    displacement_in(first_bits(square).into())
}

/// Whether a list still has every pair. Two particles can close in by the skin only if one has moved half of it.
#[helper]
pub(crate) fn is_within_skin(displacement: f64, skin: f64) -> bool {
    2.0 * displacement <= skin
}

/// Raises a word to `high | low`. Lanes in step agree on their largest first, or they would queue up at the word.
#[helper]
#[unsafe_cuda(
    "
#if __CUDA_ARCH__ >= 800
    u32 lanes = __activemask();
    low = __reduce_max_sync(lanes, low);
    if (threadIdx.x % 32 != __ffs(lanes) - 1) return;
#endif
    auto* place = (unsigned long long*)word.m_planes.m_base;
    if (*(volatile unsigned long long*)place < (high | low)) atomicMax(place, (unsigned long long)(high | low));"
)]
unsafe fn raise(word: Raw<u64>, high: u64, low: u32) {
    AtomicU64::from_ptr(word.planes.pointer(0)).fetch_max(high | low as u64, Relaxed);
}

/// Stores a word in the host's memory, where it shows before the launch has ended.
#[helper]
#[unsafe_cuda("*(volatile u64*)word.m_planes.m_base = value; __threadfence_system();")]
unsafe fn publish(word: Raw<u64>, value: u64) {
    AtomicU64::from_ptr(word.planes.pointer(0)).store(value, Relaxed);
}

/// One measurement of the largest displacement, by its serial number.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Measurement(u64);

/// What a launch notes displacements in.
#[derive(Clone, Copy, Data)]
pub(super) struct Gauge<R: Real, const D: usize> {
    /// Null for a launch that does not measure.
    word: Raw<u64>,
    /// The reading for a displacement of zero.
    zero: u64,
    references: Raw<VecN<R, D>>,
}

#[helper]
impl<R: Real, const D: usize> Gauge<R, D> {
    pub unsafe fn note(&self, positions: Raw<VecN<R, D>>, row: usize) {
        if !self.word.is_null() {
            let square = (positions.get(row) - self.references.get(row)).cast::<f64>().norm_squared();
            raise(self.word, self.zero, first_bits(square));
        }
    }
}

/// Keeps the calls of a launch from running if a list is due.
#[derive(Clone, Copy, Data)]
pub(super) struct Gate {
    /// Null for a gate that is always open.
    word: Raw<u64>,
    zero: u64,
    readout: Raw<u64>,
    skin: f64,
}

#[helper]
impl Gate {
    /// Every call of the launch must ask, before it does anything that could fault.
    pub unsafe fn lets_pass(&self, call: usize) -> bool {
        if self.word.is_null() {
            return true;
        }
        // A rank without particles has left the word as it was.
        let reading = self.word.get(0).max(self.zero);
        if call == 0 {
            publish(self.readout, reading);
        }
        is_within_skin(displacement_in(reading), self.skin)
    }
}

#[kernel(index)]
unsafe fn measure_displacement<R: Real, const D: usize>(row: usize, positions: Raw<VecN<R, D>>, gauge: &Gauge<R, D>) {
    gauge.note(positions, row);
}

#[kernel(index)]
unsafe fn report_displacement(call: usize, gate: &Gate) {
    gate.lets_pass(call);
}

pub(crate) struct SkinCheck {
    words: Buffer<u64>,
    readout: Readout,
    /// The last measurement to be begun, and the last for which a gate has been launched.
    latest: Measurement,
    gated: Measurement,
}

impl SkinCheck {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            words: Buffer::new(device),
            readout: Readout::new(device),
            latest: Measurement(0),
            gated: Measurement(0),
        }
    }

    /// Begins a measurement. That makes the one before the last unreadable.
    pub fn begin(&mut self) -> Result<Measurement> {
        if self.words.len() == 0 {
            self.readout.reserve(1)?;
            self.words.zeroed(2)?;
        }
        self.latest = Measurement(self.latest.0 + 1);
        Ok(self.latest)
    }

    fn word(&self, Measurement(serial): Measurement) -> Raw<u64> {
        assert!(self.words.len() == 2 && (serial..serial + 2).contains(&self.latest.0));
        self.words.raw().cast(serial as usize % 2 * size_of::<u64>())
    }

    /// The gauge for the rows of a table, whose reference positions are in this column.
    pub(super) fn gauge<R: Real, const D: usize>(
        &self,
        measurement: Option<Measurement>,
        table: &Table,
        references: usize,
    ) -> Gauge<R, D> {
        Gauge {
            word: measurement.map_or(Raw::null(), |measurement| self.word(measurement)),
            zero: measurement.map_or(0, |Measurement(serial)| serial << SQUARE_BITS),
            references: table.raw(references),
        }
    }

    /// The gate that is open if this measurement is within the skin. Without one it always is.
    pub(super) fn gate(&mut self, measurement: Option<Measurement>, skin: f64) -> Result<Gate> {
        let Some(measurement) = measurement else {
            return Ok(Gate { word: Raw::null(), zero: 0, readout: Raw::null(), skin });
        };
        let readout = self.readout.reserve(1)?;
        Ok(Gate { word: self.word(measurement), zero: measurement.0 << SQUARE_BITS, readout, skin })
    }

    /// Comes after a launch with a gate for this measurement, so that `read` need not make one.
    pub fn expect_report(&mut self, measurement: Measurement) {
        self.gated = measurement;
    }

    /// Queues a measurement of how far the positions in one column are from those in another.
    pub fn measure<R: Real, const D: usize>(
        &mut self,
        table: &Table,
        positions: usize,
        references: usize,
    ) -> Result<Measurement> {
        let measurement = self.begin()?;
        let gauge = self.gauge::<R, D>(Some(measurement), table, references);
        // SAFETY: both columns have the table's rows, and the word is written atomically.
        let measure = unsafe { measure_displacement(table.raw(positions), &gauge) };
        table.device.run_with(table.len().into(), measure, Plain)?;
        Ok(measurement)
    }

    /// Waits for a measurement, but not for a loop behind its gate, and returns the largest displacement.
    pub fn read(&mut self, measurement: Measurement) -> Result<f64> {
        if self.gated != measurement {
            let gate = self.gate(Some(measurement), 0.0)?;
            // SAFETY: the gate's words are allocated.
            self.words.device.run_with(Work::from(1), unsafe { report_displacement(&gate) }, Plain)?;
            self.gated = measurement;
        }
        self.words.device.wait_for(|| self.readout.get(0) >> SQUARE_BITS == measurement.0)?;
        Ok(displacement_in(self.readout.get(0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gauge_rounds_up_by_little_over_the_whole_range() {
        for exponent in -150..150 {
            let displacement = 1.234_567 * 10_f64.powi(exponent);
            let gauged = gauged_displacement(displacement * displacement);
            assert!(displacement <= gauged && gauged < displacement * 1.0001);
        }
        assert_eq!([0.0, 0.0625, f64::INFINITY].map(gauged_displacement), [0.0, 0.25, f64::INFINITY]);
        for nan in [f64::NAN, -f64::NAN, f64::from_bits(u64::MAX)] {
            assert!(gauged_displacement(nan).is_nan() && first_bits(nan) > first_bits(f64::INFINITY));
        }
    }
}
