//! The values of `sType`.

use crate::ffi::vma::config::VmaxStructureType;

/// Opens a `VmaxPoolSettings`.
pub const VMAX_STRUCTURE_TYPE_POOL_SETTINGS: VmaxStructureType = 2;

/// Opens a `VmaxTimelineCreateInfo`.
pub const VMAX_STRUCTURE_TYPE_TIMELINE_CREATE_INFO: VmaxStructureType = 10;

/// Opens a `VmaxBufferPoolCreateInfo`.
pub const VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO: VmaxStructureType = 11;

/// Opens a `VmaxFrameMemoryCreateInfo`.
pub const VMAX_STRUCTURE_TYPE_FRAME_MEMORY_CREATE_INFO: VmaxStructureType = 12;

/// Opens a `VmaxTransferContextCreateInfo`.
pub const VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO: VmaxStructureType = 20;

/// Opens a `VmaxBufferRegion`.
pub const VMAX_STRUCTURE_TYPE_BUFFER_REGION: VmaxStructureType = 21;

/// Opens a `VmaxImageRegion`.
pub const VMAX_STRUCTURE_TYPE_IMAGE_REGION: VmaxStructureType = 22;

/// Opens a `VmaxImageContents`.
pub const VMAX_STRUCTURE_TYPE_IMAGE_CONTENTS: VmaxStructureType = 23;

/// Opens a `VmaxTransferSettings`.
pub const VMAX_STRUCTURE_TYPE_TRANSFER_SETTINGS: VmaxStructureType = 24;

/// Opens a `VmaxAliasingPlannerCreateInfo`.
pub const VMAX_STRUCTURE_TYPE_ALIASING_PLANNER_CREATE_INFO: VmaxStructureType = 30;

/// Opens a `VmaxAliasingPlanInfo`.
pub const VMAX_STRUCTURE_TYPE_ALIASING_PLAN_INFO: VmaxStructureType = 31;

/// Opens a `VmaxBudgetCallbackInfo`.
pub const VMAX_STRUCTURE_TYPE_BUDGET_CALLBACK_INFO: VmaxStructureType = 32;

/// Opens a `VmaxExternalMemoryInfo`.
pub const VMAX_STRUCTURE_TYPE_EXTERNAL_MEMORY_INFO: VmaxStructureType = 33;

/// Opens a `VmaxPagerCreateInfo`.
pub const VMAX_STRUCTURE_TYPE_PAGER_CREATE_INFO: VmaxStructureType = 40;

/// Opens a `VmaxSparseBatch`.
pub const VMAX_STRUCTURE_TYPE_SPARSE_BATCH: VmaxStructureType = 41;

/// Opens a `VmaxDefragmenterCreateInfo`.
pub const VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO: VmaxStructureType = 50;

/// Opens a `VmaxMovableInfo`.
pub const VMAX_STRUCTURE_TYPE_MOVABLE_INFO: VmaxStructureType = 51;

/// Opens a `VmaxGrowingBufferCreateInfo`.
pub const VMAX_STRUCTURE_TYPE_GROWING_BUFFER_CREATE_INFO: VmaxStructureType = 60;
