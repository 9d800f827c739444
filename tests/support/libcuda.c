/* A stand-in for NVIDIA's driver, which runs the CPU simulation of support/grids.py.
 *
 * It is stricter than the real one. Device memory can be touched only by a copy or a launch, and ends at a guard page.
 * A stream does its work only when someone waits for it, so a missing wait gives stale data.
 *
 * STAND_IN_MODULES names a file with a line for each image that it can load: the image's path, its compute capability,
 * the simulation's path, and a letter for each parameter, which is its size or `p` for a pointer.
 * STAND_IN_GPUS has the compute capability of each device. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define API __attribute__((visibility("default"))) int
#define COUNT(array) (sizeof(array) / sizeof *(array))

#define ERRORS(X) X(INVALID_VALUE, 1) X(OUT_OF_MEMORY, 2) X(NOT_INITIALIZED, 3) X(NO_DEVICE, 100) \
    X(INVALID_DEVICE, 101) X(INVALID_IMAGE, 200) X(INVALID_CONTEXT, 201) X(NO_BINARY_FOR_GPU, 209) X(INVALID_PTX, 218) \
    X(INVALID_HANDLE, 400) X(NOT_FOUND, 500) X(ILLEGAL_ADDRESS, 700) X(STREAM_CAPTURE_UNSUPPORTED, 900)
#define ENUMERATOR(name, code) name = code,
enum { SUCCESS, ERRORS(ENUMERATOR) };

enum { PAGE = 65536, MULTIPROCESSORS = 2, THREADS_PER_MULTIPROCESSOR = 512, MAX_PARAMETER_BYTES = 4096 };
enum { LEGACY = 1, PER_THREAD = 2, NON_BLOCKING = 1 };

typedef struct { int device; } context;
typedef struct { context *owner; bool blocking, capturing; } stream;
typedef struct { char *pages; size_t mapped; uint64_t start, size; context *owner; bool managed, freed; } block;
typedef struct { context *owner; void *library; char parameters[512]; } module;
typedef struct { module *in; void (*run)(const uint64_t *words, const int32_t *rows, int64_t count); } function;
typedef struct work {
    struct work *next;
    stream *on;
    enum { SET, COPY, LAUNCH } kind;
    uint64_t to, from, size;
    function *kernel;
    unsigned shape[6];
    uint64_t words[];
} work;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int device_count, capabilities[4];
/* The primary ones, and then one other for each device. */
static context contexts[8];
static stream streams[256];
static block blocks[65536];
static module modules[512];
static function functions[1024];
static size_t stream_count, block_count, module_count, function_count;
static work *queue;
static _Thread_local context *stack[16];
static _Thread_local int depth;
static _Thread_local stream *own_streams[COUNT(contexts)];
static stream *legacy_streams[COUNT(contexts)];

/* What the tests look at. */
__attribute__((visibility("default"))) struct {
    int64_t launches, allocations, cubins, ptx, capability, device, stream, blocks, threads;
} stand_in_record;

static void unlock(int *unused) { pthread_mutex_unlock(&mutex); }
#define REQUIRE(condition, error) if (!(condition)) return error
#define INITIALIZED __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&mutex); REQUIRE(device_count, NOT_INITIALIZED)
#define IN_CONTEXT INITIALIZED; REQUIRE(depth, INVALID_CONTEXT)
#define ON_STREAM(handle) IN_CONTEXT; stream *on = stream_of(handle); REQUIRE(on, INVALID_HANDLE)
#define CURRENT stack[depth - 1]
#define IS_IN(pointer, array, count) ((pointer) >= (array) && (pointer) < (array) + (count))

API cuGetErrorName(int error, const char **name) {
#define NAME(label, code) if (error == code) return *name = "CUDA_ERROR_" #label, SUCCESS;
    ERRORS(NAME)
    return *name = NULL, INVALID_VALUE;
}

API cuGetErrorString(int error, const char **text) { return *text = "the stand-in refuses", SUCCESS; }

API cuInit(unsigned flags) {
    __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&mutex);
    REQUIRE(!flags, INVALID_VALUE);
    int *c = capabilities, found = device_count ?: sscanf(getenv("STAND_IN_GPUS"), "%d %d %d %d", c, c + 1, c + 2, c + 3);
    REQUIRE(found > 0, NO_DEVICE);
    for (size_t k = 0; k < COUNT(contexts); k++)
        contexts[k].device = k % COUNT(capabilities);
    return device_count = found, SUCCESS;
}

/* Devices and contexts */

API cuDeviceGet(int *device, int ordinal) {
    INITIALIZED;
    REQUIRE(ordinal >= 0 && ordinal < device_count, INVALID_DEVICE);
    return *device = ordinal, SUCCESS;
}

API cuDeviceGetName(char *name, int length, int device) {
    INITIALIZED;
    REQUIRE(device >= 0 && device < device_count, INVALID_DEVICE);
    return snprintf(name, length, "Stand-in %d", capabilities[device]), SUCCESS;
}

API cuDeviceGetAttribute(int *value, int attribute, int device) {
    INITIALIZED;
    REQUIRE(device >= 0 && device < device_count, INVALID_DEVICE);
    switch (attribute) {
    case 16: return *value = MULTIPROCESSORS, SUCCESS;
    case 39: return *value = THREADS_PER_MULTIPROCESSOR, SUCCESS;
    case 75: return *value = capabilities[device] / 10, SUCCESS;
    case 76: return *value = capabilities[device] % 10, SUCCESS;
    }
    return INVALID_VALUE;
}

API cuDevicePrimaryCtxRetain(context **made, int device) {
    INITIALIZED;
    REQUIRE(device >= 0 && device < device_count, INVALID_DEVICE);
    return *made = contexts + device, SUCCESS;
}

API cuCtxCreate_v2(context **made, unsigned flags, int device) {
    INITIALIZED;
    return *made = stack[depth++] = contexts + COUNT(capabilities) + device, SUCCESS;
}

API cuCtxPushCurrent_v2(context *pushed) {
    INITIALIZED;
    REQUIRE(IS_IN(pushed, contexts, COUNT(contexts)) && depth < (int)COUNT(stack), INVALID_CONTEXT);
    return stack[depth++] = pushed, SUCCESS;
}

API cuCtxPopCurrent_v2(context **popped) {
    IN_CONTEXT;
    return *popped = stack[--depth], SUCCESS;
}

API cuCtxGetCurrent(context **current) {
    INITIALIZED;
    return *current = depth ? CURRENT : NULL, SUCCESS;
}

API cuCtxGetDevice(int *device) {
    IN_CONTEXT;
    return *device = CURRENT->device, SUCCESS;
}

/* Memory */

static block *block_at(uint64_t address) {
    for (block *each = blocks + block_count; each-- > blocks;)
        if (address >= each->start && address < each->start + each->size)
            return each->freed ? NULL : each;
    return NULL;
}

static bool reachable(context *from, uint64_t address, uint64_t size) {
    block *found = block_at(address);
    return found && (found->managed || found->owner == from) && address + size <= found->start + found->size;
}

static void protect(uint64_t address, int access) {
    block *found = block_at(address);
    if (found)
        mprotect(found->pages, found->mapped, access);
}

static int allocate(uint64_t *address, size_t size, bool managed) {
    IN_CONTEXT;
    REQUIRE(size, INVALID_VALUE);
    REQUIRE(size < 1 << 30 && block_count < COUNT(blocks), OUT_OF_MEMORY);
    size_t mapped = (size + PAGE - 1) / PAGE * PAGE;
    char *pages = mmap(NULL, mapped + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *address = (uint64_t)(pages + mapped - size) & ~255ull;
    memset((void *)*address, 0xA5, size);
    mprotect(pages, mapped + PAGE, PROT_NONE);
    blocks[block_count++] = (block){pages, mapped, *address, size, CURRENT, managed};
    return stand_in_record.allocations++, SUCCESS;
}

API cuMemAlloc_v2(uint64_t *address, size_t size) { return allocate(address, size, false); }
API cuMemAllocManaged(uint64_t *address, size_t size, unsigned flags) { return allocate(address, size, true); }

/* The address is never given out again. */
API cuMemFree_v2(uint64_t address) {
    IN_CONTEXT;
    block *found = block_at(address);
    REQUIRE(found && found->start == address, INVALID_VALUE);
    return found->freed = true, SUCCESS;
}

/* For an address that is not CUDA's it succeeds, and gives null values. */
API cuPointerGetAttributes(unsigned count, const int *attributes, void **answers, uint64_t address) {
    INITIALIZED;
    block *found = block_at(address);
    for (unsigned k = 0; k < count; k++)
        switch (attributes[k]) {
        case 1: *(context **)answers[k] = found ? found->owner : NULL; break;
        case 2: *(unsigned *)answers[k] = found ? 2 : 0; break;
        case 8: *(unsigned *)answers[k] = found && found->managed; break;
        case 9: *(int *)answers[k] = found ? found->owner->device : -2; break;
        default: return INVALID_VALUE;
        }
    return SUCCESS;
}

/* Streams */

static stream *new_stream(bool blocking) {
    if (stream_count == COUNT(streams))
        abort();
    streams[stream_count] = (stream){CURRENT, blocking};
    return streams + stream_count++;
}

static stream *stream_of(stream *handle) {
    if ((uintptr_t)handle > PER_THREAD)
        return IS_IN(handle, streams, stream_count) && handle->owner == CURRENT ? handle : NULL;
    stream **kept = ((uintptr_t)handle == PER_THREAD ? own_streams : legacy_streams) + (CURRENT - contexts);
    return *kept ?: (*kept = new_stream(true));
}

static void simulate(const work *launch) {
    const unsigned *shape = launch->shape;
    int64_t count = 1;
    for (int axis = 0; axis < 6; axis++)
        count *= shape[axis];
    int32_t *rows = malloc(12 * sizeof *rows * count);
    for (int64_t k = 0; k < count; k++) {
        int64_t thread = (k * 1000003 + 7) % count; /* A prime larger than any count, so each thread comes once. */
        for (int axis = 0; axis < 6; thread /= shape[axis++])
            rows[12 * k + axis] = thread % shape[axis], rows[12 * k + 6 + axis] = shape[axis];
    }
    launch->kernel->run(launch->words, rows, count);
    free(rows);
}

static int perform(const work *item) {
    uint64_t addresses[MAX_PARAMETER_BYTES / 8] = {item->to, item->from};
    int count = 2;
    for (int k = 0; item->kind == LAUNCH && item->kernel->in->parameters[k]; k++)
        if (item->kernel->in->parameters[k] == 'p')
            addresses[count++] = item->words[k];
    for (int k = 0; k < count; k++)
        REQUIRE(!addresses[k] || (item->kind == SET && k) || reachable(item->on->owner, addresses[k], 0), ILLEGAL_ADDRESS);
    for (int k = 0; k < count; k++)
        protect(addresses[k], PROT_READ | PROT_WRITE);
    if (item->kind == SET)
        memset((void *)item->to, item->from, item->size);
    else if (item->kind == COPY)
        memmove((void *)item->to, (void *)item->from, item->size);
    else
        simulate(item);
    for (int k = 0; k < count; k++)
        protect(addresses[k], PROT_NONE);
    return SUCCESS;
}

/* Do a stream's work, or with null the whole context's. The legacy stream and the blocking ones wait for each other. */
static int finish(stream *wanted) {
    REQUIRE(!wanted || !wanted->capturing, STREAM_CAPTURE_UNSUPPORTED);
    stream *legacy = legacy_streams[CURRENT - contexts];
    int error = SUCCESS;
    for (work **link = &queue, *item; (item = *link);) {
        stream *on = item->on;
        bool tied = wanted && on->blocking && wanted->blocking && (on == legacy || wanted == legacy);
        if (on->owner == CURRENT && (!wanted || on == wanted || tied)) {
            error = error ?: perform(item);
            *link = item->next;
            free(item);
        } else {
            link = &item->next;
        }
    }
    return error;
}

static work *enqueue(work item, size_t words) {
    work **link = &queue;
    while (*link)
        link = &(*link)->next;
    *link = calloc(1, sizeof item + 8 * words);
    **link = item;
    return *link;
}

API cuStreamCreate(stream **made, unsigned flags) {
    IN_CONTEXT;
    return *made = new_stream(!(flags & NON_BLOCKING)), SUCCESS;
}

API cuStreamBeginCapture_v2(stream *handle, int mode) {
    ON_STREAM(handle);
    return on->capturing = true, SUCCESS;
}

API cuStreamIsCapturing(stream *handle, int *status) {
    ON_STREAM(handle);
    return *status = on->capturing, SUCCESS;
}

API cuStreamSynchronize(stream *handle) {
    ON_STREAM(handle);
    return finish(on);
}

API cuCtxSynchronize(void) {
    IN_CONTEXT;
    return finish(NULL);
}

API cuMemsetD8Async(uint64_t to, unsigned char byte, size_t size, stream *handle) {
    ON_STREAM(handle);
    REQUIRE(reachable(CURRENT, to, size), INVALID_VALUE);
    return enqueue((work){NULL, on, SET, to, byte, size}, 0), SUCCESS;
}

API cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t size, stream *handle) {
    ON_STREAM(handle);
    REQUIRE(reachable(CURRENT, to, size) && reachable(CURRENT, from, size), INVALID_VALUE);
    return enqueue((work){NULL, on, COPY, to, from, size}, 0), SUCCESS;
}

/* The host's memory is never page-locked here, so the copy is done when the call returns. */
static int copy_now(void *to, const void *from, uint64_t on_device, size_t size, stream *handle) {
    ON_STREAM(handle);
    REQUIRE(reachable(CURRENT, on_device, size), INVALID_VALUE);
    int error = finish(on);
    protect(on_device, PROT_READ | PROT_WRITE);
    memcpy(to, from, size);
    protect(on_device, PROT_NONE);
    return error;
}

API cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t size, stream *handle) {
    return copy_now(to, (void *)from, from, size, handle);
}

API cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t size) { return copy_now((void *)to, from, to, size, NULL); }

/* Modules and launches */

static bool holds(const char *path, const unsigned char *image, bool is_text) {
    FILE *file = fopen(path, "rb");
    int byte;
    while ((byte = fgetc(file)) != EOF && byte == *image)
        image++;
    fclose(file);
    return byte == EOF && (!is_text || !*image);
}

API cuModuleLoadData(module **loaded, const void *image) {
    IN_CONTEXT;
    REQUIRE(module_count < COUNT(modules), OUT_OF_MEMORY);
    bool is_ptx = memcmp(image, "\177ELF", 4), found = false;
    char path[4096], library[4096];
    module *made = modules + module_count;
    int built, own = capabilities[CURRENT->device];
    FILE *list = fopen(getenv("STAND_IN_MODULES"), "r");
    while (!found && fscanf(list, " %4095[^\t] %d %4095[^\t] %511s", path, &built, library, made->parameters) == 4)
        found = holds(path, image, is_ptx);
    fclose(list);
    REQUIRE(found, INVALID_IMAGE);
    REQUIRE(built <= own, is_ptx ? INVALID_PTX : NO_BINARY_FOR_GPU);
    bool is_tegra = own == 53 || own == 62 || own == 72 || own == 87;
    REQUIRE(is_ptx || (is_tegra ? built == own : built / 10 == own / 10), NO_BINARY_FOR_GPU);
    made->owner = CURRENT, made->library = dlopen(library, RTLD_NOW);
    REQUIRE(made->library, INVALID_IMAGE);
    stand_in_record.ptx += is_ptx, stand_in_record.cubins += !is_ptx, stand_in_record.capability = built;
    return *loaded = modules + module_count++, SUCCESS;
}

API cuModuleGetFunction(function **found, module *in, const char *name) {
    IN_CONTEXT;
    REQUIRE(IS_IN(in, modules, module_count) && in->owner == CURRENT, INVALID_HANDLE);
    char symbol[1024];
    snprintf(symbol, sizeof symbol, "launch.%s", name);
    functions[function_count] = (function){in, dlsym(in->library, symbol)};
    REQUIRE(functions[function_count].run, NOT_FOUND);
    return *found = functions + function_count++, SUCCESS;
}

API cuOccupancyMaxPotentialBlockSize(int *grid, int *size, function *kernel, void *callback, size_t shared, int limit) {
    IN_CONTEXT;
    REQUIRE(IS_IN(kernel, functions, function_count) && kernel->in->owner == CURRENT, INVALID_HANDLE);
    REQUIRE(!callback && !shared && limit >= 0, INVALID_VALUE);
    *size = limit && limit < THREADS_PER_MULTIPROCESSOR ? limit : THREADS_PER_MULTIPROCESSOR;
    return *grid = MULTIPROCESSORS * (THREADS_PER_MULTIPROCESSOR / *size), SUCCESS;
}

API cuLaunchKernel(function *kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, stream *handle, void **parameters, void **extra) {
    ON_STREAM(handle);
    REQUIRE(IS_IN(kernel, functions, function_count) && kernel->in->owner == CURRENT, INVALID_HANDLE);
    REQUIRE(gx && gy && gz && gx <= INT32_MAX && gy <= 65535 && gz <= 65535, INVALID_VALUE);
    REQUIRE(bx && by && bz && bz <= 64 && (uint64_t)bx * by * bz <= 1024 && shared <= 48 * 1024, INVALID_VALUE);
    const char *letters = kernel->in->parameters;
    size_t count = strlen(letters);
    REQUIRE(parameters && !extra && 8 * count <= MAX_PARAMETER_BYTES, INVALID_VALUE);
    work *launch = enqueue((work){NULL, on, LAUNCH, .kernel = kernel, .shape = {gx, gy, gz, bx, by, bz}}, count);
    for (size_t k = 0; k < count; k++)
        memcpy(launch->words + k, parameters[k], letters[k] == 'p' ? 8 : letters[k] - '0');
    stand_in_record.launches++, stand_in_record.device = CURRENT->device, stand_in_record.stream = (intptr_t)handle;
    if (bx > 1)
        stand_in_record.blocks = gx, stand_in_record.threads = bx;
    return SUCCESS;
}
