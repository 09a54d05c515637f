//! A resource that a transfer queue hands over is named once more, by the commands that receive it.
//! Those may be recorded in a later step than the one in which the user gave the resource up.

#![forbid(unsafe_code)]

use super::{Step, Timeline};
use crate::resource::Handles;
use vma_host::sync::Acquire;

/// What a resource that the user has given up knows of those commands.
#[derive(Clone, Copy)]
pub enum Receipt {
    /// They had not been recorded when it was given up.
    Awaited,
    /// If there are any, they are part of this step or an earlier one.
    By(Step),
}

impl Default for Receipt {
    fn default() -> Self {
        Self::By(0)
    }
}

impl Timeline {
    /// For the moment at which the user gives `resource` up.
    pub(crate) fn receipt_of(&self, resource: Handles) -> Receipt {
        if self.registry.awaits_receipt(resource) { Receipt::Awaited } else { Receipt::default() }
    }

    /// Ask only once the registry has released the resource, after which nothing more is recorded.
    pub(crate) fn has_completed(&self, receipt: &mut Receipt) -> bool {
        let step = match *receipt {
            Receipt::Awaited => self.steps.last_receipt.load(Acquire),
            Receipt::By(step) => step,
        };
        *receipt = Receipt::By(step);
        step <= self.completed()
    }
}
