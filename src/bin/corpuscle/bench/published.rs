//! What peers reached on two cards. docs/performance.md gives their versions and settings.

use super::Bench;
use super::table::Baseline;

/// A rate that was measured on each card.
#[derive(Clone, Copy)]
pub struct Published {
    pub h100: f64,
    pub h200: f64,
}

impl Published {
    pub const fn on_h100_only(h100: f64) -> Self {
        Self { h100, h200: f64::NAN }
    }
}

pub enum Card {
    H100,
    H200,
}

/// In GB/s, counting both the bytes read and those written.
const DEVICE_COPY: Published = Published { h100: 3016.0, h200: 4214.0 };

impl Bench<'_> {
    /// The card that this runs on, if there are figures for it.
    pub(super) fn card(&self) -> Option<Card> {
        let device = self.context.device_name();
        if device.contains("H100 80GB HBM3") {
            Some(Card::H100)
        } else if device.contains("H200") {
            Some(Card::H200)
        } else {
            None
        }
    }

    /// The figure for this card, as a baseline.
    pub(super) fn published(&self, name: &'static str, figures: Published, target: f64) -> Baseline<'static> {
        let rate = self.card().map(|card| match card {
            Card::H100 => figures.h100,
            Card::H200 => figures.h200,
        });
        Baseline { name, rate: rate.filter(|rate| !rate.is_nan()), target }
    }

    /// The bandwidth of a plain copy within this card's memory, as a baseline.
    pub(super) fn device_copy(&self, target: f64) -> Baseline<'static> {
        self.published("device copy", DEVICE_COPY, target)
    }
}
