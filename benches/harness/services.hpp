// Owners of the objects of vk_mem_alloc_ext.h, for use on our side only.
#pragma once

#include <vk_mem_alloc_ext.h>

#include "harness/check.hpp"

namespace bench {

/// A zeroed struct of the extension header.
template <class Struct>
Struct extension(VmaxStructureType type) {
    Struct value{};
    value.sType = type;
    return value;
}

template <class Handle, auto create, auto destroy>
class Service {
public:
    template <class Info>
    Service(VmaAllocator allocator, const Info& info) {
        check(create(allocator, &info, &handle_));
    }
    Service(const Service&) = delete;
    ~Service() { destroy(handle_); }

    operator Handle() const { return handle_; }

private:
    Handle handle_;
};

struct Timeline : Service<VmaxTimeline, vmaxCreateTimeline, vmaxDestroyTimeline> {
    explicit Timeline(VmaAllocator allocator)
        : Service(allocator,
                  extension<VmaxTimelineCreateInfo>(VMAX_STRUCTURE_TYPE_TIMELINE_CREATE_INFO)) {}

    /// Ends a step whose work is done.
    void finishStep() const { check(vmaxEndStep(*this, nullptr, nullptr)); }
};

} // namespace bench
