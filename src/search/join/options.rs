//! What a join may use.

use crate::store::Settings;
use crate::{Kernel, Plan};

/// The means that a join has.
#[derive(Clone)]
pub(crate) struct JoinOptions {
    pub kernel: Kernel,
    pub plan: Plan,
    pub threads: usize,
    /// In bytes.
    pub memory: usize,
    /// How a temporary file is opened.
    pub settings: Settings,
}

impl JoinOptions {
    /// What is left once so many `bytes` are taken, but at least a quarter of the memory.
    pub fn without_memory(&self, bytes: usize) -> Self {
        Self { memory: self.memory.saturating_sub(bytes).max(self.memory / 4), ..self.clone() }
    }
}
