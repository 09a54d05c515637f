// Runs the engine: the one linked to this program, or else the plug-in that the argument names.

#include <cstdio>

#if defined(LINKED)
extern "C" int run_engine();
#elif defined(_WIN32)
#include <windows.h>
#else
#include <dlfcn.h>
#endif

int main(int, [[maybe_unused]] char** arguments) {
#if defined(LINKED)
    return run_engine();
#else
#ifdef _WIN32
    const HMODULE plugin = LoadLibraryA(arguments[1]);
    void* entry = plugin ? reinterpret_cast<void*>(GetProcAddress(plugin, "run_engine")) : nullptr;
    const char* error = "the plug-in did not load";
#else
    void* plugin = dlopen(arguments[1], RTLD_NOW);
    void* entry = plugin ? dlsym(plugin, "run_engine") : nullptr;
    const char* error = dlerror();
#endif
    if (!entry) {
        std::fprintf(stderr, "%s\n", error);
        return 1;
    }
    return reinterpret_cast<int (*)()>(entry)();
#endif
}
