//! Kernels whose indices into a long property depend on the data.

use crate::harness::{Bench, Case, State};
use corpuscle::{Aggregate, BoundedList, Random, Result, Vector, helper, kernel};
use serde::Serialize;

const MOST_SPIKES: usize = 32;

#[derive(Aggregate, Serialize)]
struct Synapse {
    /// The spikes on their way, each with the time that it has left.
    delays: BoundedList<f64, MOST_SPIKES>,
    phase: f64,
    conductance: f64,
}

#[helper]
impl State for Synapse {
    fn start(random: &mut Random) -> Self {
        let mut delays = BoundedList::new();
        for _ in 0..random.bits() % 6 {
            delays.push(random.uniform());
        }
        Self { delays, phase: random.uniform(), conductance: 0.0 }
    }
}

/// Delivers the spikes that are due, and takes a new one from a neuron that fires regularly. Some three are on their way.
#[kernel]
fn transmit(synapse: &mut Synapse, dt: f64) {
    synapse.conductance *= 1.0 - dt;
    let mut k = 0;
    while k < synapse.delays.len() {
        let left = synapse.delays.get(k) - dt;
        if left < 0.0 {
            synapse.delays.swap_remove(k);
            synapse.conductance += 1.0;
        } else {
            synapse.delays.set(k, left);
            k += 1;
        }
    }
    synapse.phase += 3.0 * dt;
    if synapse.phase >= 1.0 {
        synapse.phase -= 1.0;
        synapse.delays.push(1.0);
    }
}

const SYNAPSES: Case = Case {
    name: "synapses with spike queues",
    side: 200,
    bytes: 88,
    operations: 10,
    // The list's planes are its length, and then its items.
    twin: r#"
extern "C" __global__ void twin(View<3> v) {
    THREAD(v.len);
    u32& stored_len = v.at<u32>(0, i);
    double* items = (double*)&v.at<u32>(0, 0, 1) + i;
    u64 stride = &v.at<u32>(0, 0, 1) - &v.at<u32>(0, 0, 0);
    u32 len = stored_len;
    double phase = v.at<double>(1, i) + 3 * 0.1, conductance = v.at<double>(2, i) * (1 - 0.1);
    for (u32 k = 0; k < len;) {
        double left = items[k * stride] - 0.1;
        if (left < 0) { items[k * stride] = items[--len * stride]; conductance += 1; }
        else items[k++ * stride] = left;
    }
    if (phase >= 1) { phase -= 1; items[len++ * stride] = 1; }
    stored_len = len;
    v.at<double>(1, i) = phase;
    v.at<double>(2, i) = conductance;
}"#,
};

const BANDS: usize = 32;

#[derive(Aggregate, Serialize)]
struct Gauge {
    /// The damage that each band of stress has done.
    damage: [f32; BANDS],
    stress: f32,
}

#[helper]
impl State for Gauge {
    fn start(random: &mut Random) -> Self {
        Self { damage: [0.0; BANDS], stress: 0.4 + 0.1 * random.uniform() as f32 }
    }
}

/// Miner's rule of fatigue, with Basquin's exponent 3.
#[kernel]
fn wear(gauge: &mut Gauge, load: f32) {
    let stress = load * gauge.stress;
    let band = ((stress * BANDS as f32) as usize).min(BANDS - 1);
    gauge.damage[band] += stress * stress * stress;
}

const FATIGUE: Case = Case {
    name: "fatigue in 32 bands, f32",
    side: 200,
    bytes: 12,
    operations: 3,
    twin: r#"
extern "C" __global__ void twin(View<2> v) {
    THREAD(v.len);
    float stress = 1.25f * v.at<float>(1, i);
    v.at<float>(0, i, min(int(stress * 32), 31)) += stress * stress * stress;
}"#,
};

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.on_vector(&SYNAPSES, |all: &mut Vector<Synapse>| all.for_each(transmit(0.1)))?;
    bench.on_vector(&FATIGUE, |all: &mut Vector<Gauge>| all.for_each(wear(1.25)))
}
