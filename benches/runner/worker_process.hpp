// A worker as the runner sees it: a child process that answers requests.
#pragma once

#include <sys/types.h>

#include <cstdio>
#include <optional>
#include <string>
#include <vector>

namespace bench {

class WorkerProcess {
public:
    /// `name` is a program beside the runner. It starts at the first request.
    WorkerProcess(const std::string& name, const std::vector<std::string>& arguments);
    WorkerProcess(const WorkerProcess&) = delete;
    ~WorkerProcess() { stop(); }

    /// The lines of the answer, or nothing if the worker died. The next request starts another.
    std::optional<std::vector<std::string>> ask(const std::string& request);

    void stop();

private:
    void start();

    std::vector<std::string> command_;
    pid_t child_ = 0;
    std::FILE* requests_ = nullptr;
    std::FILE* answers_ = nullptr;
};

} // namespace bench
