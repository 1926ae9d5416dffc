// An accelerator, /device:TOY:0 and TOY:1, with kernels for AddV2, Mul and Fill on float32.
// Each stream is a thread, and the host crashes if it reads the device's memory.
//
//   cc -shared -fPIC -pthread examples/accelerator.c $(tfe config) -o accelerator.so
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/experimental/stream_executor/stream_executor.h"
#include "tensorflow/c/kernels.h"

// ---- Memory. A device's address is the host's with a bit that no real one has. ----

#define DEVICE_BIT ((uintptr_t)1 << 54)
#define CAPACITY ((uint64_t)1 << 30)

static void* flip(const void* address) { return (void*)((uintptr_t)address ^ DEVICE_BIT); }

static void* host_allocate(const SP_Device* device, uint64_t size) {
  (void)device;
  return size > CAPACITY ? NULL : aligned_alloc(64, (size / 64 + 1) * 64);
}

static void host_deallocate(const SP_Device* device, void* memory) {
  (void)device;
  free(memory);
}

static void allocate(const SP_Device* device, uint64_t size, int64_t space,
                     SP_DeviceMemoryBase* memory) {
  (void)space;
  void* block = host_allocate(device, size);
  *memory = (SP_DeviceMemoryBase){SP_DEVICE_MEMORY_BASE_STRUCT_SIZE,
                                  .opaque = block ? flip(block) : NULL, .size = size};
}

static void deallocate(const SP_Device* device, SP_DeviceMemoryBase* memory) {
  if (memory->opaque) host_deallocate(device, flip(memory->opaque));
}

static TF_Bool get_allocator_stats(const SP_Device* device, SP_AllocatorStats* stats) {
  (void)device, (void)stats;
  return false;
}

static TF_Bool memory_usage(const SP_Device* device, int64_t* available, int64_t* total) {
  (void)device;
  *available = *total = CAPACITY;
  return true;
}

// ---- Streams ----

typedef struct Task {
  void (*run)(const struct Task*);  // Null ends the stream's thread.
  void* out;
  const void *x, *y;
  uint64_t count;
  SE_StatusCallbackFn callback;
  struct Task* next;
} Task;

struct SP_Stream_st {
  pthread_t thread;
  Task *first, *last;
  uint64_t added, finished;
};

// An event is a place in a stream.
struct SP_Event_st {
  SP_Stream stream;
  uint64_t place;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  // For every stream.
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static uint64_t unfinished;

static void* work(void* argument) {
  SP_Stream stream = argument;
  pthread_mutex_lock(&lock);
  for (bool open = true; open;) {
    while (!stream->first) pthread_cond_wait(&changed, &lock);
    Task* task = stream->first;
    stream->first = task->next;
    pthread_mutex_unlock(&lock);
    if ((open = task->run)) task->run(task);
    free(task);
    pthread_mutex_lock(&lock);
    stream->finished++, unfinished--;
    pthread_cond_broadcast(&changed);
  }
  pthread_mutex_unlock(&lock);
  return NULL;
}

static void enqueue(SP_Stream stream, Task task) {
  Task* copy = malloc(sizeof task);
  if (!copy) abort();
  *copy = task;
  pthread_mutex_lock(&lock);
  *(stream->first ? &stream->last->next : &stream->first) = copy;
  stream->last = copy;
  stream->added++, unfinished++;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
}

static void create_stream(const SP_Device* device, SP_Stream* stream, TF_Status* status) {
  (void)device;
  *stream = calloc(1, sizeof **stream);
  if (*stream && !pthread_create(&(*stream)->thread, NULL, work, *stream)) return;
  free(*stream);
  TF_SetStatus(status, TF_RESOURCE_EXHAUSTED, "TOY cannot start a stream");
}

static void destroy_stream(const SP_Device* device, SP_Stream stream) {
  (void)device;
  enqueue(stream, (Task){.run = NULL});
  pthread_join(stream->thread, NULL);
  free(stream);
}

static void get_stream_status(const SP_Device* device, SP_Stream stream, TF_Status* status) {
  (void)device, (void)stream, (void)status;  // No task can fail.
}

static void synchronize(const SP_Device* device, TF_Status* status) {
  (void)device, (void)status;
  pthread_mutex_lock(&lock);
  while (unfinished) pthread_cond_wait(&changed, &lock);
  pthread_mutex_unlock(&lock);
}

static void run_callback(const Task* task) {
  TF_Status* status = TF_NewStatus();
  task->callback(task->out, status);
  TF_DeleteStatus(status);
}

static TF_Bool host_callback(const SP_Device* device, SP_Stream stream,
                             SE_StatusCallbackFn callback, void* argument) {
  (void)device;
  enqueue(stream, (Task){run_callback, argument, .callback = callback});
  return true;
}

// ---- Events ----

static void create_event(const SP_Device* device, SP_Event* event, TF_Status* status) {
  (void)device;
  *event = calloc(1, sizeof **event);
  if (!*event) TF_SetStatus(status, TF_RESOURCE_EXHAUSTED, "TOY cannot make an event");
}

static void destroy_event(const SP_Device* device, SP_Event event) {
  host_deallocate(device, event);
}

static void record_event(const SP_Device* device, SP_Stream stream, SP_Event event,
                         TF_Status* status) {
  (void)device, (void)status;
  pthread_mutex_lock(&lock);
  *event = (struct SP_Event_st){stream, stream->added};
  pthread_mutex_unlock(&lock);
}

static SE_EventStatus get_event_status(const SP_Device* device, SP_Event event) {
  (void)device;
  pthread_mutex_lock(&lock);
  bool pending = event->stream && event->stream->finished < event->place;
  pthread_mutex_unlock(&lock);
  return pending ? SE_EVENT_PENDING : SE_EVENT_COMPLETE;
}

static void await_place(const Task* task) {
  const struct SP_Stream_st* stream = task->x;
  pthread_mutex_lock(&lock);
  while (stream && stream->finished < task->count) pthread_cond_wait(&changed, &lock);
  pthread_mutex_unlock(&lock);
}

static void block_host_for_event(const SP_Device* device, SP_Event event, TF_Status* status) {
  (void)device, (void)status;
  await_place(&(Task){.x = event->stream, .count = event->place});
}

static void wait_for_event(const SP_Device* device, SP_Stream stream, SP_Event event,
                           TF_Status* status) {
  (void)device, (void)status;
  enqueue(stream, (Task){await_place, .x = event->stream, .count = event->place});
}

static void create_dependency(const SP_Device* device, SP_Stream dependent, SP_Stream other,
                              TF_Status* status) {
  struct SP_Event_st event;
  record_event(device, other, &event, status);
  wait_for_event(device, dependent, &event, status);
}

// ---- Copies and fills ----

static void run_copy(const Task* task) { memcpy(task->out, task->x, task->count); }

#define COPIES(name, To, to_address, From, from_address)                                    \
  static void name(const SP_Device* device, SP_Stream stream, To* to, const From* from,     \
                   uint64_t size, TF_Status* status) {                                      \
    (void)device, (void)status;                                                             \
    enqueue(stream, (Task){run_copy, to_address, from_address, .count = size});             \
  }                                                                                         \
  static void sync_##name(const SP_Device* device, To* to, const From* from, uint64_t size, \
                          TF_Status* status) {                                              \
    synchronize(device, status);                                                            \
    memcpy(to_address, from_address, size);                                                 \
  }

COPIES(dtoh, void, to, SP_DeviceMemoryBase, flip(from->opaque))
COPIES(htod, SP_DeviceMemoryBase, flip(to->opaque), void, from)
COPIES(dtod, SP_DeviceMemoryBase, flip(to->opaque), SP_DeviceMemoryBase, flip(from->opaque))

static void run_set(const Task* task) {
  uint32_t pattern = (uintptr_t)task->x;
  for (uint64_t i = 0; i < task->count; i++) ((char*)task->out)[i] = ((char*)&pattern)[i % 4];
}

static void set32(const SP_Device* device, SP_Stream stream, SP_DeviceMemoryBase* memory,
                  uint32_t pattern, uint64_t size, TF_Status* status) {
  (void)device, (void)status;
  enqueue(stream, (Task){run_set, flip(memory->opaque), (void*)(uintptr_t)pattern, .count = size});
}

static void set8(const SP_Device* device, SP_Stream stream, SP_DeviceMemoryBase* memory,
                 uint8_t pattern, uint64_t size, TF_Status* status) {
  set32(device, stream, memory, pattern * 0x01010101u, size, status);
}

static void zero(const SP_Device* device, SP_Stream stream, SP_DeviceMemoryBase* memory,
                 uint64_t size, TF_Status* status) {
  set32(device, stream, memory, 0, size, status);
}

// ---- Timers, which must be there, but which TOY does not offer ----

static void create_timer(const SP_Device* device, SP_Timer* timer, TF_Status* status) {
  (void)device, (void)timer;
  TF_SetStatus(status, TF_UNIMPLEMENTED, "TOY has no timers");
}

static void destroy_timer(const SP_Device* device, SP_Timer timer) { (void)device, (void)timer; }

static void mark_timer(const SP_Device* device, SP_Stream stream, SP_Timer timer,
                       TF_Status* status) {
  (void)stream;
  create_timer(device, &timer, status);
}

static uint64_t nanoseconds(SP_Timer timer) {
  (void)timer;
  return 0;
}

// ---- The platform ----

static void get_device_count(const SP_Platform* platform, int* count, TF_Status* status) {
  (void)platform, (void)status;
  *count = 2;
}

static void create_device(const SP_Platform* platform, SE_CreateDeviceParams* params,
                          TF_Status* status) {
  (void)platform, (void)status;
  *params->device =
      (SP_Device){SP_DEVICE_STRUCT_SIZE, .ordinal = params->ordinal, .hardware_name = "A thread"};
}

static void create_device_fns(const SP_Platform* platform, SE_CreateDeviceFnsParams* params,
                              TF_Status* status) {
  (void)platform, (void)status;
  *params->device_fns = (SP_DeviceFns){.struct_size = SP_DEVICE_FNS_STRUCT_SIZE};
}

static void create_timer_fns(const SP_Platform* platform, SP_TimerFns* fns, TF_Status* status) {
  (void)platform, (void)status;
  *fns = (SP_TimerFns){SP_TIMER_FNS_STRUCT_SIZE, .nanoseconds = nanoseconds};
}

static void create_executor(const SP_Platform* platform, SE_CreateStreamExecutorParams* params,
                            TF_Status* status) {
  (void)platform, (void)status;
  *params->stream_executor = (SP_StreamExecutor){
      .struct_size = SP_STREAMEXECUTOR_STRUCT_SIZE,
      .allocate = allocate,
      .deallocate = deallocate,
      .host_memory_allocate = host_allocate,
      .host_memory_deallocate = host_deallocate,
      .get_allocator_stats = get_allocator_stats,
      .device_memory_usage = memory_usage,
      .create_stream = create_stream,
      .destroy_stream = destroy_stream,
      .create_stream_dependency = create_dependency,
      .get_stream_status = get_stream_status,
      .create_event = create_event,
      .destroy_event = destroy_event,
      .get_event_status = get_event_status,
      .record_event = record_event,
      .wait_for_event = wait_for_event,
      .create_timer = create_timer,
      .destroy_timer = destroy_timer,
      .start_timer = mark_timer,
      .stop_timer = mark_timer,
      .memcpy_dtoh = dtoh,
      .memcpy_htod = htod,
      .memcpy_dtod = dtod,
      .sync_memcpy_dtoh = sync_dtoh,
      .sync_memcpy_htod = sync_htod,
      .sync_memcpy_dtod = sync_dtod,
      .block_host_for_event = block_host_for_event,
      .synchronize_all_activity = synchronize,
      .mem_zero = zero,
      .memset = set8,
      .memset32 = set32,
      .host_callback = host_callback,
  };
}

// None of TOY's structs owns anything.
#define NOTHING_TO_DESTROY(name, Type) \
  static void name(const SP_Platform* platform, Type* part) { (void)platform, (void)part; }

NOTHING_TO_DESTROY(destroy_device, SP_Device)
NOTHING_TO_DESTROY(destroy_device_fns, SP_DeviceFns)
NOTHING_TO_DESTROY(destroy_executor, SP_StreamExecutor)
NOTHING_TO_DESTROY(destroy_timer_fns, SP_TimerFns)
static void destroy_platform(SP_Platform* platform) { (void)platform; }
static void destroy_platform_fns(SP_PlatformFns* fns) { (void)fns; }

void SE_InitPlugin(SE_PlatformRegistrationParams* params, TF_Status* status) {
  if (params->major_version != SE_MAJOR) {
    TF_SetStatus(status, TF_FAILED_PRECONDITION, "TOY was built for another major version");
    return;
  }
  // Without its pool, TensorFlow would free a block that a stream has yet to read.
  *params->platform = (SP_Platform){SP_PLATFORM_STRUCT_SIZE, .name = "TOY_THREADS", .type = "TOY",
                                    .use_bfc_allocator = true, .force_memory_growth = true};
  *params->platform_fns = (SP_PlatformFns){
      .struct_size = SP_PLATFORM_FNS_STRUCT_SIZE,
      .get_device_count = get_device_count,
      .create_device = create_device,
      .destroy_device = destroy_device,
      .create_device_fns = create_device_fns,
      .destroy_device_fns = destroy_device_fns,
      .create_stream_executor = create_executor,
      .destroy_stream_executor = destroy_executor,
      .create_timer_fns = create_timer_fns,
      .destroy_timer_fns = destroy_timer_fns,
  };
  params->destroy_platform = destroy_platform;
  params->destroy_platform_fns = destroy_platform_fns;
}

// ---- Kernels. They enqueue a task and return; the runtime keeps its memory alive. ----

#define MAX_RANK 8

static void run_add(const Task* task) {
  const float *x = task->x, *y = task->y;
  for (uint64_t i = 0; i < task->count; i++) ((float*)task->out)[i] = x[i] + y[i];
}

static void run_mul(const Task* task) {
  const float *x = task->x, *y = task->y;
  for (uint64_t i = 0; i < task->count; i++) ((float*)task->out)[i] = x[i] * y[i];
}

static void run_fill(const Task* task) {
  for (uint64_t i = 0; i < task->count; i++) ((float*)task->out)[i] = *(const float*)task->y;
}

// Each gives the output's rank and dims, or -1 if the inputs do not fit.
typedef int ShapeFn(const TF_Tensor* x, const TF_Tensor* y, int64_t* dims);

static int same_shape(const TF_Tensor* x, const TF_Tensor* y, int64_t* dims) {
  int rank = TF_NumDims(x);
  if (rank != TF_NumDims(y) || rank > MAX_RANK) return -1;
  for (int i = 0; i < rank; i++) {
    if ((dims[i] = TF_Dim(x, i)) != TF_Dim(y, i)) return -1;
  }
  return rank;
}

static int listed_shape(const TF_Tensor* x, const TF_Tensor* y, int64_t* dims) {
  int64_t rank = TF_TensorElementCount(x);
  if (rank > MAX_RANK || TF_TensorElementCount(y) != 1) return -1;
  for (int i = 0; i < rank; i++) {
    if ((dims[i] = ((const int32_t*)TF_TensorData(x))[i]) < 0) return -1;  // In host memory.
  }
  return rank;
}

static void launch(TF_OpKernelContext* context, ShapeFn* shape, void (*run)(const Task*)) {
  TF_Status* status = TF_NewStatus();
  TF_Tensor *x = NULL, *y = NULL, *out = NULL;
  TF_GetInput(context, 0, &x, status);
  if (x) TF_GetInput(context, 1, &y, status);
  int64_t dims[MAX_RANK];
  int rank = y ? shape(x, y, dims) : -1;
  uint64_t count = 1;
  for (int i = 0; i < rank; i++) count *= dims[i];
  if (rank >= 0) {
    out = TF_AllocateOutput(context, 0, TF_FLOAT, dims, rank, count * sizeof(float), status);
  } else if (y) {
    TF_SetStatus(status, TF_UNIMPLEMENTED, "TOY does not take these shapes");
  }
  SP_Stream stream = out ? TF_GetStream(context, status) : NULL;
  if (stream) {
    enqueue(stream, (Task){run, flip(TF_TensorData(out)), flip(TF_TensorData(x)),
                           flip(TF_TensorData(y)), .count = count});
  } else {
    TF_OpKernelContext_Failure(context, status);
  }
  TF_DeleteTensor(x), TF_DeleteTensor(y), TF_DeleteTensor(out);
  TF_DeleteStatus(status);
}

#define KERNEL(name, shape)                                     \
  static void name(void* kernel, TF_OpKernelContext* context) { \
    (void)kernel;                                               \
    launch(context, shape, run_##name);                         \
  }

KERNEL(add, same_shape)
KERNEL(mul, same_shape)
KERNEL(fill, listed_shape)

static void offer(const char* op, void (*compute)(void*, TF_OpKernelContext*), const char* dims) {
  TF_Status* status = TF_NewStatus();
  TF_KernelBuilder* builder = TF_NewKernelBuilder(op, "TOY", NULL, compute, NULL);
  TF_KernelBuilder_TypeConstraint(builder, "T", TF_FLOAT, status);
  if (dims) {
    TF_KernelBuilder_TypeConstraint(builder, "index_type", TF_INT32, status);
    TF_KernelBuilder_HostMemory(builder, dims);
  }
  TF_RegisterKernelBuilder(op, builder, status);
  TF_DeleteStatus(status);
}

void TF_InitKernel(void) {
  offer("AddV2", add, NULL);
  offer("Mul", mul, NULL);
  offer("Fill", fill, "dims");
}
