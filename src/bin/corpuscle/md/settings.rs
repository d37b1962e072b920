//! The flags of `corpuscle md`, and what a checkpoint remembers of them.

use clap::{Args, ValueEnum, value_parser};
use corpuscle::cli::positive;
use corpuscle::{AtomStyle, Neighbors};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// The value of `--atom-style`.
#[derive(Clone)]
pub enum Style {
    Plain(AtomStyle),
    HybridOf(Vec<AtomStyle>),
}

fn style(text: &str) -> Result<Style, String> {
    let styles: corpuscle::Result<Vec<AtomStyle>> = text.split_whitespace().map(str::parse).collect();
    match &styles.map_err(|cause| cause.to_string())?[..] {
        [style] => Ok(Style::Plain(*style)),
        [AtomStyle::Hybrid, parts @ ..] => Ok(Style::HybridOf(parts.to_vec())),
        _ => Err("it must be one style, or `hybrid` and its styles, as in \"hybrid sphere bond\"".into()),
    }
}

/// How to read a file of particles.
#[derive(Args)]
pub struct Reading {
    /// The style of a data file that does not tell it: atomic, charge, sphere, bond, angle, molecular, full, or a hybrid such as "hybrid sphere bond"
    #[arg(long, value_name = "STYLE", value_parser = style, requires = "input")]
    pub atom_style: Option<Style>,
    /// The frame of a file that has several, counted from 0
    #[arg(long, value_name = "N", requires = "input")]
    pub frame: Option<usize>,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Settings {
    /// Start from a LAMMPS data file or dump, or from .xyz or .extxyz, also gzipped, or from .h5md; missing velocities are 0 and missing masses 1
    #[arg(long, value_name = "FILE", conflicts_with = "cells")]
    pub input: Option<PathBuf>,
    #[command(flatten)]
    pub reading: Reading,
    /// Without an input, melt a crystal of 4 N^3 atoms
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
    pub cells: u32,
    /// Whether each axis is periodic (p) or open (f), as in ppf [default: as the input says, or else ppp]
    #[arg(long, value_name = "XYZ", value_parser = periodic_axes, conflicts_with = "restart")]
    pub boundary: Option<[bool; 3]>,
    /// The steps to take in this run; 0 reports the start only
    #[arg(long, value_name = "N", default_value_t = 100)]
    steps: u64,
    /// Stop at this step, however many runs it takes to get there; a job that is submitted again needs this
    #[arg(long, value_name = "STEP", conflicts_with = "steps")]
    until: Option<u64>,
    /// The time step [default: 0.005]
    #[arg(long, value_name = "X", value_parser = positive)]
    dt: Option<f64>,
    /// The distance at which the force ends [default: 2.5]
    #[arg(long, value_name = "X", value_parser = positive)]
    cutoff: Option<f64>,
    /// How much further the neighbour list reaches [default: 0.3]
    #[arg(long, value_name = "X")]
    skin: Option<f64>,
    /// Rebuild the list every N steps unchecked, and not when the skin demands it
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    rebuild_every: Option<u64>,
    /// The type of positions, velocities and forces [default: f64]
    #[arg(long, value_enum)]
    precision: Option<Precision>,
    /// Report every N steps, and at the first and the last; 0 reports only those two
    #[arg(long, value_name = "N", default_value_t = 50)]
    pub thermo: u64,
    /// Write the final state to .data, .xyz, .lammpstrj or .pvtp, or with the feature `hdf5` to .h5md or .vtkhdf
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Write frames to .pvd, .xyz or .lammpstrj, or with the feature hdf5 to .h5md or .vtkhdf; a restart keeps the earlier ones
    #[arg(long, value_name = "FILE")]
    pub trajectory: Option<PathBuf>,
    /// Write a frame every N steps, and at the first and the last
    #[arg(long, value_name = "N", default_value_t = 100, requires = "trajectory", value_parser = value_parser!(u64).range(1..))]
    pub every: u64,
    /// Write a checkpoint into this folder at the end, and on SIGTERM before exiting
    #[arg(long, value_name = "DIR")]
    pub checkpoint: Option<PathBuf>,
    /// Also write one every N steps
    #[arg(long, value_name = "N", requires = "checkpoint", value_parser = value_parser!(u64).range(1..))]
    pub checkpoint_every: Option<u64>,
    /// Go on from the newest checkpoint in this folder, with its settings as the defaults
    #[arg(long, value_name = "DIR", conflicts_with_all = ["input", "cells"])]
    pub restart: Option<PathBuf>,
}

fn periodic_axes(text: &str) -> Result<[bool; 3], &'static str> {
    match text.as_bytes() {
        &[x, y, z] if text.chars().all(|flag| flag == 'p' || flag == 'f') => Ok([x, y, z].map(|flag| flag == b'p')),
        _ => Err("it must be `p` or `f` for each of three axes, as in `ppf`"),
    }
}

impl Settings {
    /// The steps of a run that starts at this one.
    pub fn steps_from(&self, first_step: u64) -> u64 {
        self.until.map_or(self.steps, |last_step| last_step.saturating_sub(first_step))
    }

    /// Only a run that writes checkpoints has something to save first.
    pub fn stops_on_sigterm(&self) -> bool {
        self.checkpoint.is_some()
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize, Deserialize)]
pub enum Precision {
    F64,
    F32,
    /// Forces in f32, and all else in f64
    Mixed,
}

/// What a restart must know beside the atoms. Checkpoints hold it, so the fields keep their names, and a new one needs
/// a default.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RunState {
    pub step: u64,
    pub dt: f64,
    cutoff: f64,
    skin: f64,
    rebuild_every: Option<u64>,
    pub precision: Precision,
    /// When `dt` was last set. The time is counted from there, so that it gathers no rounding errors.
    #[serde(rename = "origin")]
    dt_set_at: Moment,
    /// That of a box with open faces, before any were moved out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stated_volume: Option<f64>,
}

/// Checkpoints hold it as a pair.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "(u64, f64)", into = "(u64, f64)")]
struct Moment {
    step: u64,
    time: f64,
}

impl From<(u64, f64)> for Moment {
    fn from((step, time): (u64, f64)) -> Self {
        Self { step, time }
    }
}

impl From<Moment> for (u64, f64) {
    fn from(moment: Moment) -> Self {
        (moment.step, moment.time)
    }
}

impl Default for RunState {
    fn default() -> Self {
        Self {
            step: 0,
            dt: 0.005,
            cutoff: 2.5,
            skin: 0.3,
            rebuild_every: None,
            precision: Precision::F64,
            dt_set_at: Moment { step: 0, time: 0.0 },
            stated_volume: None,
        }
    }
}

impl RunState {
    /// Takes the values of the flags that were given.
    pub fn apply_flags(&mut self, flags: &Settings) {
        if let Some(dt) = flags.dt
            && dt != self.dt
        {
            self.dt_set_at = Moment { step: self.step, time: self.time_at(self.step) };
            self.dt = dt;
        }
        self.cutoff = flags.cutoff.unwrap_or(self.cutoff);
        self.skin = flags.skin.unwrap_or(self.skin);
        self.rebuild_every = flags.rebuild_every.or(self.rebuild_every);
        self.precision = flags.precision.unwrap_or(self.precision);
    }

    pub fn time_at(&self, step: u64) -> f64 {
        self.dt_set_at.time + step.saturating_sub(self.dt_set_at.step) as f64 * self.dt
    }

    pub fn neighbors(&self) -> Neighbors {
        let neighbors = Neighbors::within(self.cutoff).skin(self.skin);
        match self.rebuild_every {
            Some(steps) => neighbors.rebuild_every(steps),
            None => neighbors,
        }
    }
}
