//! A pipeline with the amplitudes that it holds, and its ways to and from grids.

#![allow(unsafe_code)]

use super::modes::{Amplitudes, Modes, Wave, bin_of_mode, each_mode};
use super::numbers::Numbers;
use super::pipeline::{Job, Pipeline};
use crate::backend::Launches;
use crate::context::Context;
use crate::error::{Result, require};
use crate::grid::boxes::{BoxExchange, Piece, Way, planes_of};
use crate::grid::columns::ColumnUse;
use crate::grid::dense::Field;
use crate::grid::extent::{Extent, in_three_dimensions, volume};
use crate::grid::mesh::Mesh;
use crate::grid::ownership::Distribution;
use crate::grid::point::MeshFrame;
use crate::grid::recent::Recent;
use crate::grid::strides::{Numbering, Strides};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::label::Label;
use crate::kernel::masks::element_has_side_effects;
use crate::kernel::reduce::Reduce;
use crate::kernel::{ElementKernel, Kernel};
use crate::math::{Complex, Real};
use crate::parallel::{Total, reduce_over_box};
use crate::storage::{ColumnMask, Vector};
use corpuscle_macros::kernel;
use std::any::TypeId;
use std::collections::HashMap;
use std::f64::consts::TAU;

/// Loading and storing an amplitude applies the scale.
#[kernel]
fn normalize<R: Real>(amplitude: &mut Complex<R>) {
    *amplitude = Complex::<R>::new(amplitude.re, amplitude.im);
}

pub(super) fn mask_of(columns: &[usize]) -> ColumnMask {
    columns.iter().fold(0, |mask, column| mask | 1 << column)
}

pub(super) struct Spectrum<const D: usize> {
    pub pipeline: Pipeline,
    /// Each fetches the first stage's points from a grid.
    links: Recent<Distribution<D>, BoxExchange>,
    /// Those of the grid that was last transformed.
    pub context: Context,
    mesh: Mesh<D>,
    /// The components that it has amplitudes of.
    pub components: usize,
    /// Dividing by the number of points is left to the first kernel that writes, which saves a pass.
    scale: f64,
    written_during: Launches,
    total: Total,
    has_side_effects: HashMap<TypeId, bool>,
}

impl<const D: usize> Spectrum<D> {
    /// Collective.
    pub fn new(field: &Field<D>, job: Job) -> Result<Self> {
        Ok(Self {
            pipeline: Pipeline::new(&field.context, job)?,
            links: Recent::default(),
            context: field.context.clone(),
            mesh: field.mesh,
            components: 0,
            scale: 1.0,
            written_during: 0..0,
            total: Total::new(&field.context.device),
            has_side_effects: HashMap::new(),
        })
    }

    pub fn is_linked_to(&self, field: &Field<D>) -> bool {
        self.links.has(&field.mesh.distribution(&field.decomposition))
    }

    /// Returns the pipeline, and the exchange that fetches its points from a grid.
    ///
    /// Collective.
    fn link_to(&mut self, field: &Field<D>) -> Result<(&mut Pipeline, &BoxExchange)> {
        let pipeline = &mut self.pipeline;
        let link = self.links.get_or_make(field.mesh.distribution(&field.decomposition), || {
            let points = pipeline.points();
            let owners = field.mesh.owners_of(&field.decomposition, &std::array::from_fn(|axis| points[axis].clone()));
            let wanted = owners.iter().map(|(owner, part)| Piece::new(*owner, in_three_dimensions(part))).collect();
            BoxExchange::plan(&field.context, wanted, &mut pipeline.mailbox, pipeline.job.precision.bytes())
        })?;
        Ok((pipeline, link))
    }

    /// Takes so many components from some columns, which are current on the device and have room in the pipeline.
    ///
    /// Collective.
    pub fn forward(&mut self, field: &mut Field<D>, columns: &[usize], components: usize) -> Result<()> {
        self.components = 0;
        let first_launch = field.context.device.faults.now();
        let (pipeline, link) = self.link_to(field)?;
        let Job { shape, .. } = pipeline.job;
        let mut planes = planes_of(&field.table, &field.patch.strides, columns);
        for component in 0..components {
            if field.mesh.shape[..] != shape[..D] {
                pipeline.clear_points(component)?;
            }
            for (part, plane) in (0..pipeline.job.parts()).zip(&mut planes) {
                let points = pipeline.floats_of_points(component, part);
                // SAFETY: the field and the pipeline are on one device, and both are borrowed mutably.
                unsafe { link.send(&field.context, &mut pipeline.mailbox, Way::There, plane, points) }?;
            }
            pipeline.forward(&field.context, component)?;
        }
        self.context = field.context.clone();
        self.mesh = field.mesh;
        self.components = components;
        self.written_during = first_launch..field.context.device.faults.now();
        self.scale = 1.0 / shape.iter().product::<usize>() as f64;
        Ok(())
    }

    /// Fails if a GPU has reported a fault since a kernel wrote the amplitudes.
    pub fn check_valid(&self) -> Result<()> {
        self.context.device.faults.check(&self.written_during)
    }

    /// The local first half of an `inverse`.
    pub fn prepare_inverse<R: Real>(&mut self, field: &Field<D>) -> Result<()> {
        field.table.check_device(&self.context.device, "the grid")?;
        require!(
            field.mesh.shape == self.mesh.shape,
            "the spectrum is of {:?} points, but the grid has {:?}",
            self.mesh.shape,
            field.mesh.shape
        );
        if self.scale != 1.0 {
            self.run::<_, R>(&normalize::<R>(), false)?;
        }
        Ok(())
    }

    /// Turns the first components into some columns, and destroys the spectrum.
    ///
    /// Collective.
    pub fn inverse(&mut self, field: &mut Field<D>, columns: &[usize], components: usize) -> Result<()> {
        self.components = 0;
        let (pipeline, link) = self.link_to(field)?;
        field.table.launch(0, mask_of(columns), 0..field.patch.rows, |table| {
            let mut planes = planes_of(table, &field.patch.strides, columns);
            for component in 0..components {
                pipeline.inverse(&field.context, component)?;
                for (part, plane) in (0..pipeline.job.parts()).zip(&mut planes) {
                    let points = pipeline.floats_of_points(component, part);
                    // SAFETY: the field and the pipeline are on one device, and both are borrowed mutably.
                    unsafe { link.send(&field.context, &mut pipeline.mailbox, Way::Back, points, plane) }?;
                }
            }
            Ok(())
        })
    }

    pub fn local_modes(&self) -> usize {
        volume(self.pipeline.modes())
    }

    /// The wave vectors of one period along each edge.
    fn reciprocal(&self) -> MeshFrame<D> {
        let shape: [_; D] = std::array::from_fn(|axis| self.pipeline.job.shape[axis] as i64);
        let layers = self.mesh.layers();
        let steps =
            std::array::from_fn(|axis| layers[axis].normal * (TAU / (layers[axis].distance * shape[axis] as f64)));
        MeshFrame { steps, shape, ..MeshFrame::zero() }
    }

    fn check_amplitudes(&self, label: Label, taken: usize) -> Result<()> {
        let components = self.components;
        require!(
            taken == 1 || taken >= components,
            "kernel `{label}` takes {taken} amplitudes, but the spectrum has {components}"
        );
        Ok(())
    }

    fn extent(&self) -> Extent<D> {
        std::array::from_fn(|axis| self.pipeline.modes()[axis].clone())
    }

    /// Collective.
    pub fn histogram<K, T: Reduce, R: Real>(&mut self, kernel: &Kernel<'_, K>, bins: &mut Vector<T>) -> Result<()>
    where
        K: ElementKernel<Wave<D>, Element: Amplitudes<R>, Output = (usize, T)>,
    {
        let taken = K::Element::COUNT;
        self.check_amplitudes(kernel.label, taken)?;
        let writes = ColumnUse::of::<K, Wave<D>>().writes != 0;
        require!(!writes, "kernel `{}` gives a histogram, and cannot change its amplitudes", kernel.label);
        let extent = self.extent();
        let slots = volume(&extent);
        let started = self.pipeline.reserve(0).and_then(|address| {
            let modes = Modes {
                numbers: Numbers::<R>::at(address),
                strides: Strides::dense(&extent),
                pitch: self.pipeline.pitch(),
                components: self.components,
                scale: R::of(self.scale),
                reciprocal: self.reciprocal(),
                writes,
                visits_opposites: self.pipeline.job.is_real,
            };
            let numbering = Numbering::of(&extent);
            // SAFETY: the spectrum has these slots in each of its components, and nothing writes them.
            let each = unsafe { bin_of_mode(&kernel.body, &modes, &numbering, slots) };
            self.total.start_histogram(2 * slots * self.components.div_ceil(taken), each.labelled(kernel.label), bins)
        });
        self.total.finish_histogram(&self.context, started, bins)
    }

    /// Runs a kernel on each mode, or on each amplitude if it takes just one. It is collective if it `reduces`.
    pub fn run<K, R: Real>(&mut self, kernel: &Kernel<'_, K>, reduces: bool) -> Result<K::Output>
    where
        K: ElementKernel<Wave<D>, Element: Amplitudes<R>>,
    {
        let taken = K::Element::COUNT;
        let components = self.components;
        self.check_amplitudes(kernel.label, taken)?;
        let writes = ColumnUse::of::<K, Wave<D>>().writes != 0;
        let has_side_effects =
            *self.has_side_effects.entry(TypeId::of::<K>()).or_insert_with(element_has_side_effects::<K, Wave<D>>);
        let address = self.pipeline.reserve(if writes { taken } else { 0 });
        let extent = self.extent();
        let pitch = self.pipeline.pitch();
        let reciprocal = self.reciprocal();
        let device = &self.context.device;

        // A kernel that fails leaves no spectrum.
        self.components = 0;
        let mut all = K::Output::identity();
        for first in (0..components).step_by(taken) {
            let own = address.clone().and_then(|address| {
                let modes = Modes {
                    numbers: Numbers::<R>::at(address + first * pitch * 2 * R::BYTES),
                    strides: Strides::dense(&extent),
                    pitch,
                    components: components - first,
                    scale: R::of(self.scale),
                    reciprocal,
                    writes,
                    visits_opposites: self.pipeline.job.is_real && (K::Output::BYTES > 0 || has_side_effects),
                };
                device.count_traffic(kernel.label, || volume(&extent) * K::Element::BYTES * (1 + usize::from(writes)));
                // SAFETY: the spectrum has the components that are read and those that are written, and is borrowed mutably.
                // Each call has a mode of its own.
                let each = unsafe { each_mode(&kernel.body, &modes) }.labelled(kernel.label);
                reduce_over_box(device, Some(&mut self.total), &extent, &each)
            });
            all = all.combine(if reduces { self.total.finish(&self.context.comm, "`reduce`", own)? } else { own? });
        }
        self.components = components;
        if writes {
            self.components = components.max(taken);
            self.written_during.end = device.faults.now();
            self.scale = 1.0;
        }
        Ok(all)
    }
}
