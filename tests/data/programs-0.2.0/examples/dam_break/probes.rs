//! The experiment's gauges: the pressures P1 and P3 on the box's face, and the water's heights H2 and H4.
//!
//! A probe is a particle that never moves, and interpolates the fluid around it. A pressure takes one probe. A height
//! takes a column of them, and is that of the highest one that is more than half under water.

use crate::sph::{self, SphParticle, Vec3, interpolation_weight, pressure};
use crate::tank::{self, BOX_HIGH};
use corpuscle::{Aggregate, Context, Max, Neighbors, Particles, Result, kernel};

const SECONDS_PER_ROW: f64 = 0.01;
/// All gauges are in the middle of the tank's width.
const GAUGE_Y: f64 = 0.5;
/// The z of P1 and P3. Their probes have the first ids.
const PRESSURE_Z: [f64; 2] = [0.021, 0.101];
const PRESSURE_PROBES: u64 = PRESSURE_Z.len() as u64;
/// The x of H2 and H4. Their probes have the even and the odd ids after those.
const COLUMN_X: [f64; 2] = [0.992, 2.638];
const PROBES_PER_COLUMN: u32 = 600;
const COLUMN_SPACING: f64 = 0.002;

#[derive(Aggregate)]
struct Probe {
    #[position]
    x: Vec3,
    /// The sum of the fluid's weights, which is near 1 under water and 0 in the air.
    wetness: f32,
    weighted_pressure: f32,
}

/// Gives a fluid particle's share of a probe's `wetness` and `weighted_pressure`.
#[kernel(pair)]
fn sample(r: Vec3, (_, fluid): (&Probe, &SphParticle), h: f32) -> (f32, f32) {
    let weight = interpolation_weight(fluid.density, r.norm(), h);
    (weight, weight * pressure(fluid.density))
}

/// Gives P1 and P3, and H2 and H4. Each probe fills in its own gauge, and leaves the others 0.
#[kernel]
fn read_gauges(probe: &Probe, #[id] id: u64) -> ([f32; 2], [Max<f32>; 2]) {
    let mut pressures = [0.0; 2];
    let mut heights = [Max(0.0); 2];
    if id < PRESSURE_PROBES && probe.wetness > 0.0 {
        pressures[id as usize] = probe.weighted_pressure / probe.wetness;
    } else if id >= PRESSURE_PROBES && probe.wetness > 0.5 {
        heights[id as usize % 2] = Max(probe.x[2]);
    }
    (pressures, heights)
}

/// The probes' positions, in the order of their ids.
fn positions(dp: f64) -> Vec<[f64; 3]> {
    // A pressure probe keeps a smoothing length away from the box's face and from the floor.
    let [off_face, _, _] = tank::snap(BOX_HIGH, dp, 2.0);
    let mut positions = Vec::from(PRESSURE_Z.map(|z| [off_face, GAUGE_Y, z.max(2.0 * dp)]));
    for level in 0..PROBES_PER_COLUMN {
        positions.extend(COLUMN_X.map(|x| [x, GAUGE_Y, f64::from(level) * COLUMN_SPACING]));
    }
    positions
}

/// The probes, and the table of what they have read so far.
pub struct Probes {
    probes: Particles<Probe>,
    /// Probes are read too rarely for a neighbour list to pay.
    fluid_near_probes: Neighbors<false>,
    smoothing_length: f32,
    csv: String,
    rows: u32,
}

impl Probes {
    pub fn new(context: &Context, dp: f64) -> Result<Self> {
        let mut probes = Particles::new(context, tank::domain(dp))?;
        // One rank adds them all, and the first search takes them to their owners.
        if context.rank() == 0 {
            for (id, position) in (0..).zip(positions(dp)) {
                probes.push_with_id(id, Probe { x: tank::to_f32(position), wetness: 0.0, weighted_pressure: 0.0 })?;
            }
        }
        Ok(Self {
            probes,
            fluid_near_probes: sph::within_support(dp).unlisted(),
            smoothing_length: sph::smoothing_length(dp),
            csv: String::from("t_s,P1_Pa,P3_Pa,H2_m,H4_m\n"),
            rows: 0,
        })
    }

    /// The time at which the next row is due.
    pub fn next_time(&self) -> f64 {
        f64::from(self.rows) * SECONDS_PER_ROW
    }

    /// Reads the gauges, and adds a row to the table.
    pub fn record(&mut self, fluid: &mut Particles<SphParticle>) -> Result<()> {
        let sums = (Probe::WETNESS, Probe::WEIGHTED_PRESSURE);
        self.probes.sum_pairs_with(fluid, &mut self.fluid_near_probes, sample(self.smoothing_length), sums)?;
        let ([p1, p3], [Max(h2), Max(h4)]) = self.probes.reduce(read_gauges())?;
        self.csv += &format!("{:.2},{p1},{p3},{h2},{h4}\n", self.next_time());
        self.rows += 1;
        Ok(())
    }

    pub fn csv(&self) -> &str {
        &self.csv
    }
}
