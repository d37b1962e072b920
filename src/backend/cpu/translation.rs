//! Finds on `mirror` what a GPU's compiler would refuse.

use crate::backend::cuda;
use crate::backend::program::{Program, ProgramKey, Scrutiny};
use crate::error::{Result, lock, note};
use std::collections::BTreeSet;
use std::sync::Mutex;

pub(in crate::backend) struct TranslationCheck {
    /// What NVRTC does with every kernel. Without this, it gets only those that are in doubt.
    of_all: Option<Scrutiny>,
    passed: Mutex<BTreeSet<ProgramKey>>,
}

impl TranslationCheck {
    pub fn new() -> Result<Self> {
        let of_all = match std::env::var("CORPUSCLE_CHECK_CUDA").as_deref() {
            Ok("1") => Some(Scrutiny::MachineCode),
            Ok("syntax") => Some(Scrutiny::Syntax),
            _ => None,
        };
        if of_all.is_some() {
            cuda::compiler_version()?;
        }
        Ok(Self { of_all, passed: Mutex::default() })
    }

    /// Checks a program, unless it has passed before.
    pub fn check(&self, program: &Program) -> Result<()> {
        let mut passed = lock(&self.passed);
        if passed.contains(&program.key) {
            return Ok(());
        }
        if let Some(scrutiny) = self.of_all {
            cuda::try_to_compile(program, scrutiny)?;
        } else if let Some(doubt) = program.deref_advice()
            && cuda::try_to_compile(program, Scrutiny::MachineCode).is_err()
        {
            note(format_args!("kernel `{}` may not compile for a GPU: {doubt}", program.label));
        }
        passed.insert(program.key.clone());
        Ok(())
    }
}
