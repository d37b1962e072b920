//! What peers reached on two cards. docs/performance.md gives their versions and settings.

use super::Bench;

impl Bench<'_> {
    /// The figure for this card among those for an H100 and an H200.
    pub(super) fn published(&self, figures: [f64; 2]) -> Option<f64> {
        let device = self.context.device_name();
        ["H100 80GB HBM3", "H200"].iter().position(|card| device.contains(card)).map(|card| figures[card])
    }

    pub(super) fn device_copy(&self) -> (&'static str, Option<f64>) {
        ("device copy", self.published([3016.0, 4214.0]))
    }
}
