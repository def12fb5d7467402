//! What a join may use.

use crate::store::Settings;
use crate::{Kernel, Plan};

#[derive(Clone)]
pub(crate) struct JoinOptions {
    pub kernel: Kernel,
    pub plan: Plan,
    pub threads: usize,
    pub memory: usize,
    /// For a temporary file.
    pub settings: Settings,
}

impl JoinOptions {
    pub fn without_memory(&self, bytes: usize) -> Self {
        Self { memory: self.memory.saturating_sub(bytes).max(self.memory / 4), ..self.clone() }
    }
}
