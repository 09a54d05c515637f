// Placement and statistics of one block, computed the slow and obvious way.
#include "layout.hpp"

#include "check.h"

#include <algorithm>

namespace {

VkDeviceSize align_down(VkDeviceSize value, VkDeviceSize alignment) {
    return value / alignment * alignment;
}

VkDeviceSize align_up(VkDeviceSize value, VkDeviceSize alignment) {
    return align_down(value + alignment - 1, alignment);
}

bool conflict(Tiling one, Tiling other) {
    return one != other || one == Tiling::Unknown;
}

} // namespace

void Layout::insert(Place place, const Shape& shape) {
    const Span span{place.offset, shape.size, shape.tiling, place.side};
    CHECK_EQ(span.offset % shape.alignment, 0);
    CHECK_LE(span.offset, size);
    CHECK_LE(span.size + margin, size - span.offset);
    for (const auto& [offset, other] : spans) {
        const Span& low = offset < span.offset ? other : span;
        const Span& high = offset < span.offset ? span : other;
        CHECK_LE(low.offset + low.size + margin, high.offset);
        if (conflict(low.tiling, high.tiling)) {
            CHECK_LT((low.offset + low.size - 1) / granularity, high.offset / granularity);
        }
    }
    spans.emplace(span.offset, span);
}

void Layout::remove(VkDeviceSize offset) {
    CHECK_EQ(spans.erase(offset), 1);
    if (lowest(Side::Lower)) {
        return;
    }
    // Once the ring's older part is gone, its wrapped part is an ordinary stack.
    for (auto& [at, span] : spans) {
        if (span.side == Side::Wrapped) {
            span.side = Side::Lower;
        }
    }
}

Layout::Gap Layout::gap_between(const Span* before, const Span* after, Tiling tiling) const {
    Gap gap{before ? before->offset + before->size + margin : 0, after ? after->offset : size};
    if (before && conflict(before->tiling, tiling)) {
        gap.begin = align_up(gap.begin, granularity);
    }
    if (after && conflict(after->tiling, tiling)) {
        gap.end = align_down(gap.end, granularity);
    }
    return gap;
}

std::optional<VkDeviceSize> Layout::fit_low(const Span* before, const Span* after,
                                            const Shape& shape) const {
    const Gap gap = gap_between(before, after, shape.tiling);
    const VkDeviceSize offset = align_up(gap.begin, shape.alignment);
    if (offset > gap.end || shape.size + margin > gap.end - offset) {
        return std::nullopt;
    }
    return offset;
}

std::optional<VkDeviceSize> Layout::lowest_fit(const Shape& shape) const {
    const Span* before = nullptr;
    for (const auto& [at, span] : spans) {
        if (const auto offset = fit_low(before, &span, shape)) {
            return offset;
        }
        before = &span;
    }
    return fit_low(before, nullptr, shape);
}

const Layout::Span* Layout::lowest(Side side) const {
    const auto found = std::find_if(spans.begin(), spans.end(),
                                    [&](const auto& entry) { return entry.second.side == side; });
    return found == spans.end() ? nullptr : &found->second;
}

const Layout::Span* Layout::highest(Side side) const {
    const auto found = std::find_if(spans.rbegin(), spans.rend(),
                                    [&](const auto& entry) { return entry.second.side == side; });
    return found == spans.rend() ? nullptr : &found->second;
}

std::optional<Place> Layout::linear_fit(const Shape& shape, bool upper) const {
    const Span* wrapped = highest(Side::Wrapped);
    const Span* top = highest(Side::Lower);
    const Span* ceiling = lowest(Side::Upper);
    const auto at_top = wrapped ? std::nullopt : fit_low(top, ceiling, shape);
    if (upper) {
        if (!at_top) {
            return std::nullopt;
        }
        const VkDeviceSize end = gap_between(top, ceiling, shape.tiling).end;
        return Place{align_down(end - shape.size - margin, shape.alignment), Side::Upper};
    }
    if (at_top) {
        return Place{*at_top, Side::Lower};
    }
    if (top && !ceiling) {
        if (const auto offset = fit_low(wrapped, lowest(Side::Lower), shape)) {
            return Place{*offset, Side::Wrapped};
        }
    }
    return std::nullopt;
}

void Layout::add_to(VmaDetailedStatistics& sum) const {
    const auto add_gap = [&](VkDeviceSize length) {
        if (length != 0) {
            sum.unusedRangeCount += 1;
            sum.unusedRangeSizeMin = std::min(sum.unusedRangeSizeMin, length);
            sum.unusedRangeSizeMax = std::max(sum.unusedRangeSizeMax, length);
        }
    };
    sum.statistics.blockCount += 1;
    sum.statistics.blockBytes += size;
    VkDeviceSize end = 0;
    for (const auto& [offset, span] : spans) {
        add_gap(offset - end);
        end = offset + span.size;
        sum.statistics.allocationCount += 1;
        sum.statistics.allocationBytes += span.size;
        sum.allocationSizeMin = std::min(sum.allocationSizeMin, span.size);
        sum.allocationSizeMax = std::max(sum.allocationSizeMax, span.size);
    }
    add_gap(size - end);
}

VmaDetailedStatistics no_statistics() {
    VmaDetailedStatistics statistics{};
    statistics.allocationSizeMin = VK_WHOLE_SIZE;
    statistics.unusedRangeSizeMin = VK_WHOLE_SIZE;
    return statistics;
}

void check_same(const VmaStatistics& actual, const VmaStatistics& expected) {
    CHECK_EQ(actual.blockCount, expected.blockCount);
    CHECK_EQ(actual.blockBytes, expected.blockBytes);
    CHECK_EQ(actual.allocationCount, expected.allocationCount);
    CHECK_EQ(actual.allocationBytes, expected.allocationBytes);
}

void check_same(const VmaDetailedStatistics& actual, const VmaDetailedStatistics& expected) {
    check_same(actual.statistics, expected.statistics);
    CHECK_EQ(actual.allocationSizeMin, expected.allocationSizeMin);
    CHECK_EQ(actual.allocationSizeMax, expected.allocationSizeMax);
    CHECK_EQ(actual.unusedRangeCount, expected.unusedRangeCount);
    CHECK_EQ(actual.unusedRangeSizeMin, expected.unusedRangeSizeMin);
    CHECK_EQ(actual.unusedRangeSizeMax, expected.unusedRangeSizeMax);
}
