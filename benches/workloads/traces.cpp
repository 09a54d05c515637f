// Recorded programs. vma-tool, which lies beside the worker, replays each with the worker's
// library.
#include <dlfcn.h>

#include <filesystem>
#include <set>

#include "harness/workload.hpp"

namespace bench {
namespace {

namespace fs = std::filesystem;

fs::path besideWorker(const char* name) {
    return fs::read_symlink("/proc/self/exe").replace_filename(name);
}

/// Returns the tool's JSON.
std::string replay(const Run& run, const fs::path& trace) {
    Dl_info library;
    expect(dladdr(dlsym(RTLD_NEXT, "vmaCreateAllocator"), &library) != 0, "no library is loaded");
    // Variables carry any path through the shell unharmed.
    setenv("BENCH_TOOL", besideWorker("vma-tool").c_str(), 1);
    setenv("BENCH_LIBRARY", library.dli_fname, 1);
    setenv("BENCH_TRACE", trace.c_str(), 1);
    setenv("BENCH_FOLDER", besideWorker("").c_str(), 1);
    // The folder comes first in the search path, so that the tool finds the Vulkan loader there.
    const std::string command =
        R"(LD_LIBRARY_PATH="$BENCH_FOLDER${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" )"
        R"("$BENCH_TOOL" replay --json --library "$BENCH_LIBRARY" "$BENCH_TRACE")";
    std::FILE* output = popen((run.real() ? command + " --gpu" : command).c_str(), "r");
    expect(output != nullptr, "vma-tool could not be started");
    std::string json;
    for (int character; (character = std::fgetc(output)) != EOF;) {
        json += char(character);
    }
    expect(pclose(output) == 0, "vma-tool failed");
    return json;
}

void measureTrace(Run& run, const std::string& name, const fs::path& trace) {
    const std::string json = replay(run, trace);
    const auto figure = [&](const std::string& key) {
        const size_t found = json.find('"' + key + '"', json.find("\"replayed\""));
        expect(found != std::string::npos, ("vma-tool did not print " + key).c_str());
        return std::stod(json.substr(json.find(':', found) + 1));
    };
    expect(figure("failures") == 0, "a request of the replay failed");
    run.report(name + ": peak held", Unit::Bytes, kNoMore, figure("peakHeld"));
    run.report(name + ": mean held", Unit::Bytes, kNoMore, figure("meanHeld"));
    run.report(name + ": peak waste", Unit::Bytes, kNoTarget, figure("peakWaste"));
    run.report(name + ": mean waste", Unit::Bytes, kNoTarget, figure("meanWaste"));
    run.reportTime(name + ": slowest frame", kNoSlower, 1e9 * figure("slowestFrame"));
    run.reportTime(name + ": time in calls", kNoTarget, 1e9 * figure("timeInCalls"));
}

const Registration registration([] {
    std::error_code absent;
    const std::set<fs::path> files(fs::directory_iterator(besideWorker("traces"), absent), {});
    for (const fs::path& file : files) {
        if (file.extension() == ".xz") {
            const std::string name = file.stem().stem();
            add(name, kTraces, Drivers::Both, [=](Run& run) {
                measureTrace(run, name, file);
            }).atMostRounds(3);
        }
    }
});

} // namespace
} // namespace bench
