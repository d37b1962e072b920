//! Times that stand up to the noise of a shared machine.

use super::Bench;
use corpuscle::Result;
use std::time::Instant;

const TIMED_TURNS: usize = 11;

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The median, or `None` if nothing was measured.
pub fn median_if_any(values: Vec<f64>) -> Option<f64> {
    if values.is_empty() { None } else { Some(median(values)) }
}

/// Measures with each of the turns 0, 1 and 2.
pub fn median_of_three(mut measure: impl FnMut(usize) -> Result<f64>) -> Result<f64> {
    Ok(median(vec![measure(0)?, measure(1)?, measure(2)?]))
}

pub fn gb_per_second(bytes: usize, seconds: f64) -> f64 {
    bytes as f64 / seconds / 1e9
}

impl Bench<'_> {
    /// The median seconds of each job, with its work on the device. They take turns, so that they meet the same noise.
    pub(super) fn time_in_turns<const JOBS: usize>(
        &self,
        mut jobs: [&mut dyn FnMut() -> Result<()>; JOBS],
    ) -> Result<[f64; JOBS]> {
        let mut times = [const { Vec::new() }; JOBS];
        for turn in 0..=TIMED_TURNS {
            for (job, times) in jobs.iter_mut().zip(&mut times) {
                let start = Instant::now();
                job()?;
                self.context.wait()?;
                let seconds = start.elapsed().as_secs_f64();
                // The first turn only warms up.
                if turn > 0 {
                    times.push(seconds);
                }
            }
        }
        Ok(times.map(median))
    }

    /// The median seconds of one job, with its work on the device.
    pub(super) fn time(&self, mut job: impl FnMut() -> Result<()>) -> Result<f64> {
        let [seconds] = self.time_in_turns([&mut job])?;
        Ok(seconds)
    }
}
