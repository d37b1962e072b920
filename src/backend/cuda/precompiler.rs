//! Has spare threads compile programs before they are needed.

use super::compiler::Compiler;
use crate::backend::program::{Program, ProgramKey};
use crate::error::Result;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::thread::{Builder, JoinHandle};

/// Each compiler takes much memory, and every rank of a node has its own.
const MOST_THREADS: usize = 6;
const STACK_BYTES: usize = 16 << 20;

/// A program that is compiled by whichever thread first wants it. Any other waits for that one.
struct Compilation {
    program: Program,
    compiler: Compiler,
    cubin: OnceLock<Result<Vec<u8>>>,
}

impl Compilation {
    fn cubin(&self) -> &Result<Vec<u8>> {
        self.cubin.get_or_init(|| self.compiler.compile(&self.program))
    }
}

pub(super) struct Precompiler {
    compiler: Compiler,
    compilations: BTreeMap<ProgramKey, Arc<Compilation>>,
    workers: Vec<JoinHandle<()>>,
}

impl Precompiler {
    pub fn new(compiler: Compiler) -> Self {
        Self { compiler, compilations: BTreeMap::new(), workers: Vec::new() }
    }

    /// Deals out the programs that are new, in turn, to at most this many threads.
    pub fn start(&mut self, programs: Vec<Program>, threads: usize) {
        let mut new = Vec::new();
        for program in programs {
            if !self.compilations.contains_key(&program.key) {
                let key = program.key.clone();
                let compilation = Arc::new(Compilation { program, compiler: self.compiler, cubin: OnceLock::new() });
                self.compilations.insert(key, compilation.clone());
                new.push(compilation);
            }
        }
        let threads = threads.min(MOST_THREADS);
        for thread in 0..threads {
            let share: Vec<_> = new.iter().skip(thread).step_by(threads).cloned().collect();
            let compile_share = move || {
                for compilation in share {
                    compilation.cubin();
                }
            };
            // Without its thread, a program is compiled when it is launched.
            if let Ok(worker) = Builder::new().stack_size(STACK_BYTES).spawn(compile_share) {
                self.workers.push(worker);
            }
        }
    }

    /// A program's machine code, which is compiled now unless a spare thread has begun on it.
    pub fn cubin(&self, program: &Program) -> Result<Vec<u8>> {
        match self.compilations.get(&program.key) {
            Some(compilation) => compilation.cubin().clone(),
            None => self.compiler.compile(program),
        }
    }
}

impl Drop for Precompiler {
    fn drop(&mut self) {
        // NVRTC does not survive the end of the process amid a compilation.
        for worker in self.workers.drain(..) {
            let _ = worker.join();
        }
    }
}
