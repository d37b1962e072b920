//! Kernels that spare threads compile before they are needed.

use super::compiler;
use crate::Result;
use crate::backend::source::{Key, Program, Source};
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::thread::{Builder, JoinHandle};

/// Each compiler takes much memory, and every rank of a node has its own.
const MOST_THREADS: usize = 6;

struct Job {
    source: Source,
    image: OnceLock<Result<Vec<u8>>>,
}

pub(super) struct Ahead {
    architecture: i32,
    jobs: BTreeMap<Key, Arc<Job>>,
    workers: Vec<JoinHandle<()>>,
}

impl Job {
    fn image(&self, architecture: i32) -> &Result<Vec<u8>> {
        self.image.get_or_init(|| compiler::compile(self.source.label, &self.source.text, architecture))
    }
}

impl Ahead {
    pub fn new(architecture: i32) -> Self {
        Self { architecture, jobs: BTreeMap::new(), workers: Vec::new() }
    }

    pub fn start(&mut self, sources: Vec<Source>, threads: usize) {
        let sources = sources.into_iter().filter(|source| !self.jobs.contains_key(&source.key));
        let jobs: Vec<_> = sources.map(|source| Arc::new(Job { source, image: OnceLock::new() })).collect();
        self.jobs.extend(jobs.iter().map(|job| (job.source.key.clone(), job.clone())));
        let (threads, architecture) = (threads.min(MOST_THREADS), self.architecture);
        for first in 0..threads {
            let own: Vec<_> = jobs.iter().skip(first).step_by(threads).cloned().collect();
            // Without its thread, a kernel is compiled when it is launched.
            let worker = Builder::new()
                .stack_size(16 << 20)
                .spawn(move || own.iter().for_each(|job| _ = job.image(architecture)));
            self.workers.extend(worker);
        }
    }

    pub fn image(&self, program: &Program<'_>) -> Result<Vec<u8>> {
        match self.jobs.get(&program.key) {
            Some(job) => job.image(self.architecture).clone(),
            None => compiler::compile_program(program, self.architecture),
        }
    }
}

impl Drop for Ahead {
    fn drop(&mut self) {
        // NVRTC does not survive the end of the process amid a compilation.
        self.workers.drain(..).for_each(|worker| _ = worker.join());
    }
}
