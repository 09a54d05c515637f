// Starts workers and talks to them through pipes.
#include "runner/worker_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <system_error>

#include "common/listing.hpp"

namespace bench {

WorkerProcess::WorkerProcess(const std::string& name, const std::vector<std::string>& arguments)
    : command_{std::filesystem::read_symlink("/proc/self/exe").replace_filename(name), "--serve"} {
    command_.insert(command_.end(), arguments.begin(), arguments.end());
}

void WorkerProcess::start() {
    int input[2];
    int output[2];
    if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0) {
        throw std::system_error(errno, std::generic_category(), "pipe2");
    }
    std::vector<char*> argv;
    for (std::string& argument : command_) {
        argv.push_back(argument.data());
    }
    argv.push_back(nullptr);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    const int error = posix_spawn(&child_, argv[0], &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
        throw std::system_error(error, std::generic_category(), command_[0]);
    }
    close(input[0]);
    close(output[1]);
    requests_ = fdopen(input[1], "w");
    answers_ = fdopen(output[0], "r");
}

void WorkerProcess::stop() {
    if (requests_ == nullptr) {
        return;
    }
    std::fclose(requests_);
    std::fclose(answers_);
    requests_ = answers_ = nullptr;
    int status = 0;
    if (waitpid(child_, &status, 0) == child_ && WIFSIGNALED(status)) {
        std::fprintf(stderr, "%s: %s\n", command_[0].c_str(), strsignal(WTERMSIG(status)));
    }
}

std::optional<std::vector<std::string>> WorkerProcess::ask(const std::string& request) {
    if (requests_ == nullptr) {
        start();
    }
    std::fprintf(requests_, "%s\n", request.c_str());
    std::fflush(requests_);

    std::vector<std::string> lines;
    for (char text[1024]; std::fgets(text, sizeof text, answers_) != nullptr;) {
        const std::string line(text, std::strcspn(text, "\n"));
        if (line == kEndOfAnswer) {
            return lines;
        }
        lines.push_back(line);
    }
    stop();
    return std::nullopt;
}

} // namespace bench
