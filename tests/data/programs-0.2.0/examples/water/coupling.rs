//! A thermostat and a barostat of the Nose-Hoover kind. They know nothing of water, and work in any units.
//!
//! Each is advanced once between two steps, and tells by what factor to scale the system.

use corpuscle::Real;
use serde::{Deserialize, Serialize};

/// A chain of thermostats, each of which holds the one before at the temperature (Martyna, Klein and Tuckerman 1992).
#[derive(Deserialize, Serialize)]
pub struct Thermostat {
    /// The temperature times Boltzmann's constant.
    thermal_energy: f64,
    degrees_of_freedom: f64,
    damping_time: f64,
    frictions: [f64; 3],
}

impl Thermostat {
    pub fn new(thermal_energy: f64, degrees_of_freedom: f64, damping_time: f64) -> Self {
        Self { thermal_energy, degrees_of_freedom, damping_time, frictions: [0.0; 3] }
    }

    /// Changes one friction for half of `dt`, by how much too hot the link before is.
    fn push(&mut self, link: usize, kinetic_energy: f64, dt: f64) {
        let inertia = self.damping_time * self.damping_time;
        let heat = match link {
            0 => 2.0 * kinetic_energy / (self.degrees_of_freedom * self.thermal_energy),
            1 => self.degrees_of_freedom * inertia * self.frictions[0] * self.frictions[0],
            _ => inertia * self.frictions[link - 1] * self.frictions[link - 1],
        };
        // `Real` has the functions that give the same bits on every machine.
        let drag = self.frictions.get(link + 1).map_or(1.0, |next| Real::exp(-0.25 * dt * next));
        self.frictions[link] = (self.frictions[link] * drag + 0.5 * dt * (heat - 1.0) / inertia) * drag;
    }

    /// Returns the factor for the velocities.
    pub fn advance(&mut self, kinetic_energy: f64, dt: f64) -> f64 {
        let links = 0..self.frictions.len();
        links.clone().rev().for_each(|link| self.push(link, kinetic_energy, dt));
        let factor = Real::exp(-dt * self.frictions[0]);
        links.for_each(|link| self.push(link, kinetic_energy * factor * factor, dt));
        factor
    }
}

/// What a barostat asks of one step.
#[derive(Clone, Copy)]
pub struct Dilation {
    /// The factor for the box, and for the molecules' centres of mass.
    pub of_lengths: f64,
    /// That for the velocities of those centres.
    pub of_velocities: f64,
}

/// A piston on all sides of the box, with a thermostat of its own (Martyna, Tobias and Klein 1994).
#[derive(Deserialize, Serialize)]
pub struct Barostat {
    pressure: f64,
    molecules: f64,
    inertia: f64,
    /// How fast the logarithm of the lengths grows.
    rate: f64,
    thermostat: Thermostat,
}

impl Barostat {
    pub fn new(pressure: f64, thermal_energy: f64, atoms: f64, molecules: f64, damping_time: f64) -> Self {
        let inertia = 3.0 * (atoms + 1.0) * thermal_energy * damping_time * damping_time;
        Self { pressure, molecules, inertia, rate: 0.0, thermostat: Thermostat::new(thermal_energy, 1.0, damping_time) }
    }

    /// `of_centres` is the kinetic energy of the molecules' centres of mass.
    pub fn advance(&mut self, pressure: f64, volume: f64, of_centres: f64, dt: f64) -> Dilation {
        let half_push =
            0.5 * dt * (3.0 * volume * (pressure - self.pressure) + 2.0 * of_centres / self.molecules) / self.inertia;
        self.rate += half_push;
        self.rate *= self.thermostat.advance(0.5 * self.inertia * self.rate * self.rate, dt);
        self.rate += half_push;
        let growth = self.rate * dt;
        Dilation { of_lengths: Real::exp(growth), of_velocities: Real::exp(-growth * (1.0 + self.molecules.recip())) }
    }
}
