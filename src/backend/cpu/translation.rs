//! Finds on `mirror` what a GPU's compiler would refuse.

use crate::backend::cuda;
use crate::backend::program::{Program, ProgramKey};
use crate::error::{Result, lock, note};
use std::collections::BTreeSet;
use std::sync::Mutex;

pub(in crate::backend) struct TranslationCheck {
    /// Whether NVRTC compiles every kernel, or only those that are in doubt.
    compiles_all: bool,
    passed: Mutex<BTreeSet<ProgramKey>>,
}

impl TranslationCheck {
    pub fn new() -> Result<Self> {
        let compiles_all = std::env::var_os("CORPUSCLE_CHECK_CUDA").is_some_and(|value| value == "1");
        if compiles_all {
            cuda::compiler_version()?;
        }
        Ok(Self { compiles_all, passed: Mutex::default() })
    }

    /// Checks a program, unless it has passed before.
    pub fn check(&self, program: &Program) -> Result<()> {
        let mut passed = lock(&self.passed);
        if passed.contains(&program.key) {
            return Ok(());
        }
        if self.compiles_all {
            cuda::try_to_compile(program)?;
        } else if let Some(doubt) = program.deref_advice()
            && cuda::try_to_compile(program).is_err()
        {
            note(format_args!("kernel `{}` may not compile for a GPU: {doubt}", program.label));
        }
        passed.insert(program.key.clone());
        Ok(())
    }
}
