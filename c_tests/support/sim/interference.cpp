// Counts calls into the simulated driver, and makes them fail, wait or run a hook.
#include "driver.hpp"

#include <chrono>

using sim::Lock;

// Long enough for a sanitizer on a loaded machine. It only ends a test that would otherwise hang.
constexpr std::chrono::seconds PATIENCE{60};

VkResult Sim::enter(Lock& lock, SimCall call) {
    ++calls[call];
    VkResult result = VK_SUCCESS;
    SimFault& fault = faults[call];
    if (fault.nth != 0 && --fault.nth == 0) {
        fault.nth = fault.persistent ? 1 : 0;
        result = fault.result;
        ++injected_failures;
    }
    if (call == call_to_hold) {
        call_to_hold = SIM_CALL_COUNT;
        holding = true;
        hold_changed.notify_all();
        bool released = hold_changed.wait_for(lock, PATIENCE, [this] { return !holding; });
        require(released, "a held call was never released: is the test waiting for it?");
    }
    // Released even without a hook, to give an unsynchronised call the chance to overlap this one.
    SimHook current_hook = hook;
    void* data = hook_data;
    lock.unlock();
    if (current_hook) {
        current_hook(call, data);
    }
    lock.lock();
    return result;
}

uint64_t sim_calls(Sim* sim, SimCall call) {
    Lock lock(sim->mutex);
    return sim->calls[call];
}

void sim_inject(Sim* sim, SimFault fault) {
    if (fault.result == VK_SUCCESS) {
        fault.result = fault.call == SIM_MAP_MEMORY ? VK_ERROR_MEMORY_MAP_FAILED
                                                    : VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    Lock lock(sim->mutex);
    sim->faults[fault.call] = fault;
}

void sim_clear_faults(Sim* sim) {
    Lock lock(sim->mutex);
    for (SimFault& fault : sim->faults) {
        fault = SimFault{};
    }
}

uint64_t sim_injected_failures(Sim* sim) {
    Lock lock(sim->mutex);
    return sim->injected_failures;
}

void sim_set_hook(Sim* sim, SimHook hook, void* user_data) {
    Lock lock(sim->mutex);
    sim->hook = hook;
    sim->hook_data = user_data;
}

void sim_hold_next(Sim* sim, SimCall call) {
    Lock lock(sim->mutex);
    sim->call_to_hold = call;
}

void sim_wait_until_held(Sim* sim) {
    Lock lock(sim->mutex);
    bool came = sim->hold_changed.wait_for(lock, PATIENCE, [sim] { return sim->holding; });
    sim->require(came, "the call to be held never came");
}

void sim_release(Sim* sim) {
    Lock lock(sim->mutex);
    sim->call_to_hold = SIM_CALL_COUNT;
    sim->holding = false;
    sim->hold_changed.notify_all();
}
