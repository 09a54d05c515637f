// Rust's standard library imports this function of Windows 10, which Wine 8.0 does not have.

#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE* data, SIZE_T size) {
    return RtlGenRandom(data, (ULONG)size);
}
