// Stands in for the CUDA driver or for an NVRTC, as far as the opening of a context goes. It has two GPUs.
// With NVTX or CRAY it is that profiler's library, or what sets Cray's MPI apart.
//
// The variables DRIVER, ARCHITECTURE and START set what the driver answers. NVRTC is that version's major number.

#include <cstdio>
#include <cstdlib>

static int setting(const char* name, int otherwise) {
    const char* value = getenv(name);
    return value ? atoi(value) : otherwise;
}

template <class T> static int answer(T* into, T value) {
    *into = value;
    return 0;
}

#define DOES_NOTHING(name) int name() { return 0; }

extern "C" {
#if defined NVTX
int nvtxRangePushA(const char* name) { return fprintf(stderr, "push %s\n", name); }
int nvtxRangePop() { return fprintf(stderr, "pop\n"); }
#elif defined CRAY
int MPI_Get_library_version(char* text, int* len) { return answer(len, sprintf(text, "CRAY MPICH version 8.1.25")); }
#elif defined NVRTC
int nvrtcVersion(int* major, int* minor) { return answer(major, NVRTC) + answer(minor, 0); }
int nvrtcGetNumSupportedArchs(int* count) { return answer(count, 2); }
int nvrtcGetSupportedArchs(int* all) { return answer(all, NVRTC == 12 ? 70 : 120) + answer(all + 1, 90); }
DOES_NOTHING(nvrtcCreateProgram)
DOES_NOTHING(nvrtcCompileProgram)
DOES_NOTHING(nvrtcDestroyProgram)
DOES_NOTHING(nvrtcGetCUBINSize)
DOES_NOTHING(nvrtcGetCUBIN)
DOES_NOTHING(nvrtcGetProgramLogSize)
DOES_NOTHING(nvrtcGetProgramLog)
#else
int cuInit() { return setting("START", 0); }
int cuDriverGetVersion(int* version) { return answer(version, setting("DRIVER", 13000)); }
int cuDeviceGetCount(int* count) { return answer(count, 2); }
int cuDeviceGet(int* gpu, int ordinal) { return answer(gpu, ordinal); }
int cuDeviceGetName(char* name, int len, int gpu) { return snprintf(name, len, "stand-in %d", gpu) < 0; }
int cuDeviceGetAttribute(int* value, int attribute) {
    const int MAJOR = 75;
    int architecture = setting("ARCHITECTURE", 90);
    return answer(value, attribute == MAJOR ? architecture / 10 : architecture % 10);
}
int cuMemAlloc_v2(void** memory, size_t bytes) { return answer(memory, calloc(bytes, 1)); }
int cuMemHostAlloc(void** memory, size_t bytes) { return answer(memory, calloc(bytes, 1)); }
DOES_NOTHING(cuDeviceTotalMem_v2)
DOES_NOTHING(cuDevicePrimaryCtxRetain)
DOES_NOTHING(cuDevicePrimaryCtxRelease_v2)
DOES_NOTHING(cuCtxGetCurrent)
DOES_NOTHING(cuStreamCreate)
DOES_NOTHING(cuStreamSynchronize)
DOES_NOTHING(cuMemsetD8Async)
DOES_NOTHING(cuMemcpyAsync)
DOES_NOTHING(cuMemFree_v2)
DOES_NOTHING(cuMemFreeHost)
#endif
}
