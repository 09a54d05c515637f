//! Uploads into resources that exist.

#![forbid(unsafe_code)]

use core::iter;

use ash::vk;

use super::draft::{Draft, Holding};
use super::job::{BufferCopy, Flow, ImageCopy, Job, Work};
use super::plan::ImagePlan;
use super::{BufferRegion, ImageRegion, Pixels, Transfers};
use crate::image::can_enter;
use vma_core::allocator::Call;
use vma_host::Result;
use vma_host::sync::Relaxed;

impl Transfers {
    /// `data` is as long as the region.
    #[inline]
    pub fn upload_buffer(&self, call: Call, region: &BufferRegion, data: &[u8]) -> Result {
        let copy = self.plan_buffer(region, Flow::Upload)?;
        debug_assert_eq!(data.len() as u64, region.size);
        if self.write_directly(region, data) {
            return Ok(());
        }
        Draft::upload(self, call, region.size, Holding::Nothing, |draft, limit| {
            // Any thread may record the receipt of a hand-over, so that of pieces follows the last.
            let hands_over_after = copy.changes_owner && region.size > limit;
            let mut piece =
                BufferCopy { changes_owner: copy.changes_owner && !hands_over_after, ..copy };
            for bytes in data.chunks(limit as usize) {
                piece.size = bytes.len() as u64;
                draft.stage(Work::Buffer(piece), piece.size, iter::once(bytes))?;
                piece.offset += piece.size;
            }
            if hands_over_after {
                draft.add(Job::without_copy(Work::Buffer(copy)))?;
            }
            Ok(())
        })
    }

    pub fn upload_image(&self, call: Call, region: &ImageRegion, pixels: Pixels) -> Result {
        let plans = [self.plan_image(region, Flow::Upload)?];
        let on_host = self.is_idle(region.flags) && self.allows_host_copy(&region.info);
        self.upload_plans(call, &plans, pixels, pixels.check(&plans)?, on_host)
    }

    /// Uploads several levels of an image, whose texels follow each other. `bytes` is what
    /// [`Pixels::check`] has returned for them.
    pub(super) fn upload_plans(
        &self,
        call: Call,
        plans: &[ImagePlan],
        pixels: Pixels,
        bytes: u64,
        try_host_copy: bool,
    ) -> Result {
        if try_host_copy && self.copy_on_host(plans, pixels) {
            self.counters.host_copied.fetch_add(bytes, Relaxed);
            return Ok(());
        }
        // No barrier leads back to such a layout, so the call could not be repeated after a piece.
        let is_one_way = |layout| layout != vk::ImageLayout::UNDEFINED && !can_enter(layout);
        let holding = match plans[0].visit.before {
            Some(layout) if is_one_way(layout) => Holding::All,
            _ if plans.len() > 1 && self.receiver.is_some() => Holding::HandOver,
            _ => Holding::Nothing,
        };
        Draft::upload(self, call, bytes, holding, |draft, limit| {
            let mut pixels = pixels;
            for plan in plans {
                let mut left: u64 = plan.parts().map(|part| part.bytes()).sum();
                let mut is_first = true;
                for part in plan.parts() {
                    let rows = pixels.take(part)?;
                    for piece in part.pieces(limit, self.family.granularity) {
                        left -= piece.bytes();
                        let visit = plan.visit.of_piece(is_first, left == 0);
                        let work = Work::Image(ImageCopy { visit, part: piece });
                        draft.stage(work, piece.bytes(), rows.runs(piece))?;
                        is_first = false;
                    }
                }
            }
            Ok(())
        })
    }
}
