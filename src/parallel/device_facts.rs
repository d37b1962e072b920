//! The facts about a device from which the loops choose their shape.

use crate::backend::Device;

/// Whether consecutive calls of a launch run in step, so that they should touch consecutive rows and do little each.
/// Otherwise each call should run along rows of its own, which the compiler can vectorise.
pub(super) fn runs_in_lockstep(device: &Device) -> bool {
    device.is_discrete()
}

/// Whether the device keeps a hundred thousand calls under way at once, and not just one for each core. Unlike
/// `runs_in_lockstep`, this is false where CPU threads stand in for a GPU.
pub(super) fn has_many_resident_calls(device: &Device) -> bool {
    device.gpu_ordinal().is_some()
}
