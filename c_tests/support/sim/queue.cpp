// The simulated queues, with their fences and semaphores. The submissions of each complete in
// order, and only when a test says so.
#include "driver.hpp"

#include <algorithm>

namespace sim {
namespace {

struct Submission {
    std::vector<Command> commands;
    std::vector<SimSignal> signals;
};

// A queue's handle is the driver's address plus one of these.
enum QueueNumber : uint32_t { FIRST, TRANSFER, SECOND, QUEUE_COUNT };

VkQueue queue_handle(Sim* sim, QueueNumber number) {
    return reinterpret_cast<VkQueue>(reinterpret_cast<char*>(sim) + number);
}

struct Queue {
    std::deque<Submission> pending[QUEUE_COUNT];
    // A fence is a semaphore that goes from 0 to 1. A handle that is missing here has the value 0.
    std::unordered_map<uint64_t, uint64_t> values;
};

void take_commands(Submission& submission, VkCommandBuffer handle) {
    std::vector<Command>& commands = CommandBuffer::of(handle).commands;
    submission.commands.insert(submission.commands.end(), commands.begin(), commands.end());
    commands.clear();
}

void enqueue(Sim& sim, Submission submission) {
    std::vector<SimSignal>& of_binds = sim.sparse.signals;
    submission.signals.insert(submission.signals.end(), of_binds.begin(), of_binds.end());
    of_binds.clear();
    sim.part<Queue>().pending[FIRST].push_back(std::move(submission));
    sim.sparse.open_step += 1;
}

void complete(Sim& sim, QueueNumber number, size_t count) {
    Queue& queue = sim.part<Queue>();
    std::deque<Submission>& pending = queue.pending[number];
    sim.running_family = number == TRANSFER ? SIM_TRANSFER_FAMILY : 0;
    for (; count > 0 && !pending.empty(); --count, pending.pop_front()) {
        for (const Command& command : pending.front().commands) {
            command(sim);
        }
        for (SimSignal signal : pending.front().signals) {
            queue.values[signal.handle] = signal.value;
        }
        sim.sparse.done_step += number == FIRST;
    }
}

void complete_until(Sim& sim, SimSignal goal) {
    for (QueueNumber number : {FIRST, TRANSFER, SECOND}) {
        const std::deque<Submission>& pending = sim.part<Queue>().pending[number];
        const auto last = std::find_if(pending.rbegin(), pending.rend(), [&](const Submission& it) {
            return std::any_of(it.signals.begin(), it.signals.end(), [&](SimSignal signal) {
                return signal.handle == goal.handle && signal.value <= goal.value;
            });
        });
        complete(sim, number, size_t(pending.rend() - last));
    }
}

VKAPI_ATTR VkResult VKAPI_CALL submit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos,
                                      VkFence fence) {
    const uint32_t number = uintptr_t(queue) % alignof(Sim);
    Sim& sim = Sim::of(reinterpret_cast<char*>(queue) - number);
    Lock lock(sim.mutex);
    if (VkResult injected = sim.enter(lock, SIM_SUBMIT)) {
        return injected;
    }
    Submission submission;
    for (const VkSubmitInfo* info = infos; info < infos + count; ++info) {
        for (uint32_t i = 0; i < info->commandBufferCount; ++i) {
            take_commands(submission, info->pCommandBuffers[i]);
        }
        auto* timeline = find_in_chain<const VkTimelineSemaphoreSubmitInfo>(
            info->pNext, VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
        for (uint32_t i = 0; timeline && i < timeline->signalSemaphoreValueCount; ++i) {
            submission.signals.push_back(
                {id(info->pSignalSemaphores[i]), timeline->pSignalSemaphoreValues[i]});
        }
    }
    if (fence) {
        sim.require(!sim.part<Queue>().values[id(fence)], "vkQueueSubmit: the fence is signalled");
        submission.signals.push_back({id(fence), 1});
    }
    if (number != FIRST) {
        sim.part<Queue>().pending[number].push_back(std::move(submission));
    } else {
        enqueue(sim, std::move(submission));
    }
    return VK_SUCCESS;
}

VkResult wait(Sim& sim, SimSignal goal, uint64_t timeout) {
    Lock lock(sim.mutex);
    sim.log.last_timeout = timeout;
    if (VkResult injected = sim.enter(lock, SIM_WAIT)) {
        return injected;
    }
    if (timeout == UINT64_MAX && sim.controls.endless_waits_complete) {
        const std::vector<SimSignal>& of_binds = sim.sparse.signals;
        if (std::any_of(of_binds.begin(), of_binds.end(),
                        [&](SimSignal signal) { return signal.handle == goal.handle; })) {
            enqueue(sim, {});
        }
        complete_until(sim, goal);
    }
    const bool done = sim.part<Queue>().values[goal.handle] >= goal.value;
    sim.require(done || timeout != UINT64_MAX, "a wait without a time limit would block");
    return done ? VK_SUCCESS : VK_TIMEOUT;
}

VKAPI_ATTR VkResult VKAPI_CALL wait_for_fences(VkDevice device, uint32_t count,
                                               const VkFence* fences, VkBool32 all,
                                               uint64_t timeout) {
    CHECK(count == 1 && all);
    if (auto* answer = Sim::of(device).controls.wait_for_fence) {
        return answer(timeout) ? VK_SUCCESS : VK_TIMEOUT;
    }
    return wait(Sim::of(device), {id(*fences), 1}, timeout);
}

VKAPI_ATTR VkResult VKAPI_CALL wait_semaphores(VkDevice device, const VkSemaphoreWaitInfo* info,
                                               uint64_t timeout) {
    CHECK_EQ(info->semaphoreCount, 1);
    return wait(Sim::of(device), {id(*info->pSemaphores), *info->pValues}, timeout);
}

VKAPI_ATTR VkResult VKAPI_CALL reset_fences(VkDevice device, uint32_t count,
                                            const VkFence* fences) {
    std::for_each_n(fences, count, [&](VkFence it) { sim_signal(&Sim::of(device), {id(it), 0}); });
    return VK_SUCCESS;
}

// Fences, semaphores and command pools. Nothing of their create infos matters here.
template <typename Info, typename Handle>
VKAPI_ATTR VkResult VKAPI_CALL create(VkDevice device, const Info*, const VkAllocationCallbacks*,
                                      Handle* out) {
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    VkResult injected = sim.enter(lock, SIM_CREATE_OBJECT);
    *out = (Handle)(injected ? GARBAGE : *sim.objects.insert(sim.new_handle()).first);
    return injected;
}

template <typename Handle>
VKAPI_ATTR void VKAPI_CALL destroy(VkDevice device, Handle handle, const VkAllocationCallbacks*) {
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    sim.require(!handle || sim.objects.erase(id(handle)),
                "vkDestroy*: not a live fence, semaphore or command pool");
}

VKAPI_ATTR void VKAPI_CALL get_families(VkPhysicalDevice device, uint32_t* count,
                                        VkQueueFamilyProperties* families) {
    const SimControls& controls = Sim::of(device).controls;
    const VkQueueFlags second = controls.transfer_family;
    const VkQueueFlags first = VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_SPARSE_BINDING_BIT |
                               (controls.has_protected_queues ? VK_QUEUE_PROTECTED_BIT : 0);
    const VkQueueFamilyProperties all[] = {
        {first, controls.has_second_queue ? 2u : 1u, 0, {1, 1, 1}}, {second, 1, 0, {1, 1, 1}}};
    *count = second ? 2 : 1;
    std::copy_n(all, families ? *count : 0, families);
}

VKAPI_ATTR void VKAPI_CALL get_queue(VkDevice device, uint32_t family, uint32_t index,
                                     VkQueue* queue) {
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    sim.require(family != 0 || !sim.controls.has_protected_queues,
                "vkGetDeviceQueue: the queue was created with flags");
    *queue = queue_handle(&sim, family == SIM_TRANSFER_FAMILY ? TRANSFER : index ? SECOND : FIRST);
}

} // namespace

extern const EntryPoint QUEUE_ENTRY_POINTS[] = {
    SIM_ENTRY(vkGetDeviceQueue, get_queue, 0),
    SIM_ENTRY(vkQueueSubmit, submit, 0),
    SIM_ENTRY(vkWaitForFences, wait_for_fences, 0),
    SIM_ENTRY(vkWaitSemaphores, wait_semaphores, VK_API_VERSION_1_2),
    SIM_ENTRY(vkWaitSemaphoresKHR, wait_semaphores, 0),
    SIM_ENTRY(vkResetFences, reset_fences, 0),
    SIM_ENTRY(vkCreateFence, create, 0),
    SIM_ENTRY(vkCreateSemaphore, create, 0),
    SIM_ENTRY(vkCreateCommandPool, create, 0),
    SIM_ENTRY(vkDestroyFence, destroy, 0),
    SIM_ENTRY(vkDestroySemaphore, destroy, 0),
    SIM_ENTRY(vkDestroyCommandPool, destroy, 0),
    SIM_ENTRY(vkGetPhysicalDeviceQueueFamilyProperties, get_families, 0),
    {},
};

} // namespace sim

VkQueue sim_queue(Sim* sim) {
    return sim::queue_handle(sim, sim::FIRST);
}

void sim_submit(Sim* sim, VkCommandBuffer commands, SimSignal signal) {
    sim::Lock lock(sim->mutex);
    sim::Submission submission{{}, {signal}};
    if (commands) {
        sim::take_commands(submission, commands);
    }
    sim::enqueue(*sim, std::move(submission));
}

void sim_complete(Sim* sim, size_t count) {
    sim::Lock lock(sim->mutex);
    sim::complete(*sim, sim::FIRST, count);
}

VkQueue sim_transfer_queue(Sim* sim) {
    return sim::queue_handle(sim, sim::TRANSFER);
}

VkQueue sim_second_queue(Sim* sim) {
    return sim::queue_handle(sim, sim::SECOND);
}

void sim_complete_transfers(Sim* sim, size_t count) {
    sim::Lock lock(sim->mutex);
    sim::complete(*sim, sim::TRANSFER, count);
    sim::complete(*sim, sim::SECOND, count);
}

void sim_complete_until(Sim* sim, SimSignal signal) {
    sim::Lock lock(sim->mutex);
    sim::complete_until(*sim, signal);
}

void sim_signal(Sim* sim, SimSignal signal) {
    sim::Lock lock(sim->mutex);
    sim->part<sim::Queue>().values[signal.handle] = signal.value;
}

uint64_t sim_signalled_value(Sim* sim, uint64_t handle) {
    sim::Lock lock(sim->mutex);
    return sim->part<sim::Queue>().values[handle];
}
