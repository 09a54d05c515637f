//! The values of `sType`.

use crate::ffi::vma::config::VmaxStructureType;

/// The `sType` of a `VmaxPoolSettings`.
pub const VMAX_STRUCTURE_TYPE_POOL_SETTINGS: VmaxStructureType = 2;

/// The `sType` of a `VmaxTimelineCreateInfo`.
pub const VMAX_STRUCTURE_TYPE_TIMELINE_CREATE_INFO: VmaxStructureType = 10;

/// The `sType` of a `VmaxBufferPoolCreateInfo`.
pub const VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO: VmaxStructureType = 11;

/// The `sType` of a `VmaxFrameMemoryCreateInfo`.
pub const VMAX_STRUCTURE_TYPE_FRAME_MEMORY_CREATE_INFO: VmaxStructureType = 12;

/// The `sType` of a `VmaxTransferContextCreateInfo`.
pub const VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO: VmaxStructureType = 20;

/// The `sType` of a `VmaxBufferRegion`.
pub const VMAX_STRUCTURE_TYPE_BUFFER_REGION: VmaxStructureType = 21;

/// The `sType` of a `VmaxImageRegion`.
pub const VMAX_STRUCTURE_TYPE_IMAGE_REGION: VmaxStructureType = 22;

/// The `sType` of a `VmaxImageContents`.
pub const VMAX_STRUCTURE_TYPE_IMAGE_CONTENTS: VmaxStructureType = 23;

/// The `sType` of a `VmaxTransferSettings`.
pub const VMAX_STRUCTURE_TYPE_TRANSFER_SETTINGS: VmaxStructureType = 24;

/// The `sType` of a `VmaxAliasingPlannerCreateInfo`.
pub const VMAX_STRUCTURE_TYPE_ALIASING_PLANNER_CREATE_INFO: VmaxStructureType = 30;

/// The `sType` of a `VmaxAliasingPlanInfo`.
pub const VMAX_STRUCTURE_TYPE_ALIASING_PLAN_INFO: VmaxStructureType = 31;

/// The `sType` of a `VmaxBudgetCallbackInfo`.
pub const VMAX_STRUCTURE_TYPE_BUDGET_CALLBACK_INFO: VmaxStructureType = 32;

/// The `sType` of a `VmaxExternalMemoryInfo`.
pub const VMAX_STRUCTURE_TYPE_EXTERNAL_MEMORY_INFO: VmaxStructureType = 33;

/// The `sType` of a `VmaxPagerCreateInfo`.
pub const VMAX_STRUCTURE_TYPE_PAGER_CREATE_INFO: VmaxStructureType = 40;

/// The `sType` of a `VmaxSparseBatch`.
pub const VMAX_STRUCTURE_TYPE_SPARSE_BATCH: VmaxStructureType = 41;

/// The `sType` of a `VmaxDefragmenterCreateInfo`.
pub const VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO: VmaxStructureType = 50;

/// The `sType` of a `VmaxMovableInfo`.
pub const VMAX_STRUCTURE_TYPE_MOVABLE_INFO: VmaxStructureType = 51;

/// The `sType` of a `VmaxResidencySettings`.
pub const VMAX_STRUCTURE_TYPE_RESIDENCY_SETTINGS: VmaxStructureType = 55;

/// The `sType` of a `VmaxGrowingBufferCreateInfo`.
pub const VMAX_STRUCTURE_TYPE_GROWING_BUFFER_CREATE_INFO: VmaxStructureType = 60;
