// Kernels that use variables, resources and the coordination service, on the CPU and on TOY.
#define TF_InitKernel offer_toy_kernels
#include "../../examples/accelerator.c"
#undef TF_InitKernel

#include <stdatomic.h>

#include "tensorflow/c/experimental/next_pluggable_device/c_api.h"
#include "tensorflow/c/ops.h"

typedef TF_OpKernelContext* Context;

atomic_int copies, made, deleted, paused, forwarded, held;

#define TRY(statement) \
  statement;           \
  if (TF_GetCode(status) != TF_OK) return

// Kernels here compute at once, which on TOY means after the stream's earlier work.
static float* floats(TF_Tensor* tensor) {
  synchronize(NULL, NULL);
  void* data = TF_TensorData(tensor);
  if ((uintptr_t)data % 64) abort();
  return (uintptr_t)data & DEVICE_BIT ? flip(data) : data;
}

static void copy_floats(Context context, TF_Tensor* source, TF_Tensor* target) {
  (void)context;
  copies++;
  memcpy(floats(target), floats(source), TF_TensorByteSize(source));
  TF_DeleteTensor(source), TF_DeleteTensor(target);
}

static void add_scaled(Context context, TF_Tensor* tensor, TF_Tensor* value, int scale) {
  (void)context;
  float *x = floats(tensor), *y = floats(value);
  for (int i = 0; i < TF_TensorElementCount(tensor); i++) x[i] += scale * y[i];
  TF_DeleteTensor(tensor), TF_DeleteTensor(value);
}

static void increment(TF_Tensor* tensor) {
  float* x = floats(tensor);
  for (int i = 0; i < TF_TensorElementCount(tensor); i++) x[i]++;
  TF_DeleteTensor(tensor);
}

static void Store(Context c, TF_Status* status) {
  TF_AssignVariable(c, 0, 1, true, copy_floats, status);
}

static void AddTwice(Context c, TF_Status* status) {
  TF_AssignUpdateVariable(c, 0, 1, 2, false, copy_floats, add_scaled, status);
}

static void BumpByHolder(Context c, TF_Status* status) {
  TF_VariableInputLockHolder* holder;
  TRY(TF_MaybeLockVariableInputMutexesInOrder(c, true, false, (int[]){0, 1, 0}, 3, copy_floats,
                                              &holder, status));
  for (int i = 0; i < 2; i++) {
    TF_Tensor* tensor;
    TRY(TF_GetInputTensorFromVariable(c, i, true, false, false, copy_floats, &tensor, status));
    increment(tensor);
  }
  TF_ReleaseVariableInputLockHolder(holder);
}

static void BumpByInfo(Context c, TF_Status* status) {
  TF_VariableInfo* infos[2];
  TRY(infos[0] = TF_CreateVariableInfoFromContext(c, 0, status));
  TRY(infos[1] = TF_CreateVariableInfoFromContext(c, 1, status));
  TRY(TF_LockVariableInfos(infos, 2, status));
  TRY(TF_AllocateTempForVariableInfo(c, infos[0], status));
  for (int i = 0; i < 2; i++) increment(TF_GetTensorFromVariableInfo(infos[i], status));
  for (int i = 0; i < 2; i++) TF_DeleteVariableInfo(infos[i]);
}

// Takes no lock, and writes only once the test has cleared `paused`.
static void BumpLater(Context c, TF_Status* status) {
  TF_Tensor* tensor;
  TRY(TF_GetInputTensorFromVariable(c, 0, false, false, true, NULL, &tensor, status));
  for (paused = 1; paused;) sched_yield();
  increment(tensor);
}

static void Peek(Context c, TF_Status* status) {
  TF_Tensor* tensor;
  TRY(TF_GetInputTensorFromVariable(c, 0, false, false, false, NULL, &tensor, status));
  TF_SetOutput(c, 0, tensor, status);
  TF_DeleteTensor(tensor);
}

static TF_VariableInfo* forgotten;

static void* lock_forgotten(void* status) {
  TF_LockVariableInfos(&forgotten, 1, status);
  return NULL;
}

static void Forget(Context c, TF_Status* status) {
  TRY(forgotten = TF_CreateVariableInfoFromContext(c, 0, status));
  pthread_t thread;
  pthread_create(&thread, NULL, lock_forgotten, status);
  pthread_join(thread, NULL);
}

static void UseForgotten(Context c, TF_Status* status) {
  (void)c;
  TF_GetTensorFromVariableInfo(forgotten, status);
  TF_DeleteVariableInfo(forgotten);
}

static void StoreRef(Context c, TF_Status* status) {
  if (!TF_IsRefInput(c, 0, status) || TF_IsRefInput(c, 1, status)) abort();
  TF_AssignRefVariable(c, 0, 0, 1, true, true, copy_floats, status);
}

static void DoubleRef(Context c, TF_Status* status) {
  TF_Tensor *value, *tensor;
  TRY(TF_GetInputByName(c, "ref", &value, status));
  TF_GetInputTensorFromVariable(c, 0, false, false, false, copy_floats, &tensor, status);
  add_scaled(c, tensor, value, 1);
  TF_OpKernelContext_ForwardRefInputToRefOutput(c, 0, 0);
}

// For the built-in AssignAdd. It adds twice, so that a test can tell which kernel ran.
static void AssignAdd(Context c, TF_Status* status) {
  TF_Tensor *value, *tensor;
  TRY(TF_GetInput(c, 1, &value, status));
  TF_GetInputTensorFromVariable(c, 0, false, false, false, copy_floats, &tensor, status);
  add_scaled(c, tensor, value, 2);
  TF_OpKernelContext_ForwardRefInputToRefOutput(c, 0, 0);
}

static void Reuse(Context c, TF_Status* status) {
  int input;
  TF_DeleteTensor(
      TF_ForwardInputOrAllocateOutput(c, (int[]){0}, 1, 0, (int64_t[]){2}, 1, &input, status));
  forwarded = input;
}

static void wait_while_held(const Task* task) {
  (void)task;
  while (held) sched_yield();
}

// Keeps TOY's stream busy until the test clears `held`.
static void Hold(Context c, TF_Status* status) {
  TRY(SP_Stream stream = TF_GetStream(c, status));
  held = 1;
  enqueue(stream, (Task){.run = wait_while_held});
}

static void Bits(Context c, TF_Status* status) {
  TF_Tensor* x;
  TRY(TF_GetInput(c, 0, &x, status));
  TF_Tensor* y = TF_AllocateTensor(TF_INT32, (int64_t[]){0}, 1, 0);
  TF_TensorBitcastFrom(x, TF_INT32, y, (int64_t[]){1, TF_TensorElementCount(x)}, 2, status);
  TF_SetOutput(c, 0, y, status);
  TF_DeleteTensor(x), TF_DeleteTensor(y);
}

static void allocate_ones(Context c, TF_Tensor* tensor, TF_DataType dtype, const int64_t* dims,
                          int rank, TF_Status* status) {
  TRY(TF_Tensor* memory = TF_AllocateTemp(c, dtype, dims, rank, NULL, status));
  TF_TensorBitcastFrom(memory, dtype, tensor, dims, rank, status);
  memset(floats(memory), 0, TF_TensorByteSize(memory));
  increment(memory);
}

static void NewScratch(Context c, TF_Status* status) {
  TF_StringView name = {"scratch", 7};
  TF_TemporaryVariable(c, TF_FLOAT, (int64_t[]){2}, 1, &name, allocate_ones, status);
}

static void EndScratch(Context c, TF_Status* status) {
  TF_DestroyTemporaryVariable(c, 0, &(TF_StringView){"scratch", 7}, status);
}

static void add_elements(Context c, TF_Tensor* a, TF_Tensor* b, TF_Tensor* out) {
  memcpy(floats(out), floats(a), TF_TensorByteSize(a));
  TF_DeleteTensor(a);
  add_scaled(c, out, b, 1);
}

static void zero_elements(Context c, TF_Tensor* input, TF_Tensor* out) {
  (void)c;
  memset(floats(out), 0, TF_TensorByteSize(out));
  TF_DeleteTensor(input), TF_DeleteTensor(out);
}

static void AddLists(Context c, TF_Status* status) { TF_AddNVariant(c, add_elements, status); }
static void ZeroList(Context c, TF_Status* status) {
  TF_ZerosLikeVariant(c, zero_elements, status);
}

static void* new_counter(void* unused) {
  (void)unused;
  made++;
  return calloc(1, sizeof(atomic_int));
}

static void delete_counter(void* counter) {
  deleted++;
  free(counter);
}

static void Count(Context c, TF_Status* status) {
  void* counter;
  TRY(TF_LookupOrCreatePluginResource(c, "", "counter", &counter, new_counter, NULL, delete_counter,
                                      status));
  TRY(TF_Tensor* out = TF_AllocateOutput(c, 0, TF_FLOAT, NULL, 0, sizeof(float), status));
  *floats(out) = ++*(atomic_int*)counter;
  TF_DeleteTensor(out);
}

static void NewCounter(Context c, TF_Status* status) {
  TF_CreatePluginResource(c, "", "counter", new_counter(NULL), delete_counter, status);
}

// Fails the op unless the call ends with the code.
#define EXPECT(code, call) \
  call;                    \
  if (TF_GetCode(status) != code) return TF_SetStatus(status, TF_UNKNOWN, #call)

static void Exchange(Context c, TF_Status* status) {
  TF_CoordinationServiceAgent* agent = TF_GetCoordinationServiceAgent(c);
  if (!TF_CoordinationServiceIsInitialized(agent) || TF_CoordinationServiceIsInitialized(NULL))
    abort();
  EXPECT(TF_OK, TF_CoordinationServiceInsertKeyValue("k\0/a", 4, "v\0w", 3, agent, status));
  EXPECT(TF_OK, TF_Buffer* value = TF_CoordinationServiceGetKeyValue("k\0/a", 4, agent, status));
  if (value->length != 3 || memcmp(value->data, "v\0w", 3)) abort();
  TF_DeleteBuffer(value);
  EXPECT(TF_INVALID_ARGUMENT,
         TF_CoordinationServiceGetKeyValueWithTimeout("k", 1, 0, agent, status));
  EXPECT(TF_INVALID_ARGUMENT, TF_CoordinationServiceTryGetKeyValue("k", -1, agent, status));
  EXPECT(TF_OK, TF_CoordinationServiceDeleteKeyValue("k\0", 2, agent, status));
  EXPECT(TF_NOT_FOUND, TF_CoordinationServiceTryGetKeyValue("k\0/a", 4, agent, status));
  TF_SetStatus(status, TF_OK, "");
}

static void* make_nothing(void* nothing) { return nothing; }

static void Misuse(Context c, TF_Status* status) {
  TF_Tensor* tensor;
  void* resource;
  TF_StringView name = {"", 0};
  EXPECT(TF_INVALID_ARGUMENT, TF_CreateVariableInfoFromContext(c, 1, status));
  EXPECT(TF_INVALID_ARGUMENT, TF_AssignVariable(c, 1, 1, false, NULL, status));
  EXPECT(TF_INVALID_ARGUMENT, TF_AssignVariable(c, 0, 0, false, NULL, status));
  EXPECT(TF_INVALID_ARGUMENT, TF_AssignRefVariable(c, 0, 0, 1, true, true, NULL, status));
  EXPECT(TF_INVALID_ARGUMENT, TF_GetInputByName(c, "nope", &tensor, status));
  EXPECT(TF_INVALID_ARGUMENT, TF_DestroyTemporaryVariable(c, 0, &name, status));
  EXPECT(TF_INVALID_ARGUMENT, TF_AddNVariant(c, add_elements, status));
  EXPECT(TF_INTERNAL,
         TF_LookupOrCreatePluginResource(c, "", "x", &resource, make_nothing, NULL, NULL, status));
  TF_CreateVariableInfoFromContext(c, 2, status);
}

#define OPS(X)                                                \
  X(Store, "v: resource", "x: float", NULL)                   \
  X(AddTwice, "v: resource", "x: float", NULL)                \
  X(BumpByHolder, "v: resource", "w: resource", NULL)         \
  X(BumpByInfo, "v: resource", "w: resource", NULL)           \
  X(BumpLater, "v: resource", NULL, NULL)                     \
  X(Peek, "v: resource", NULL, "y: float")                    \
  X(Forget, "v: resource", NULL, NULL)                        \
  X(UseForgotten, NULL, NULL, NULL)                           \
  X(StoreRef, "ref: Ref(float)", "x: float", "y: Ref(float)") \
  X(DoubleRef, "ref: Ref(float)", NULL, "y: Ref(float)")      \
  X(NewScratch, NULL, NULL, "y: Ref(float)")                  \
  X(EndScratch, "ref: Ref(float)", NULL, "y: float")          \
  X(AddLists, "a: variant", "b: variant", "y: variant")       \
  X(ZeroList, "a: variant", NULL, "y: variant")               \
  X(Reuse, "x: float", NULL, "y: float")                      \
  X(Hold, NULL, NULL, NULL)                                   \
  X(Bits, "x: float", NULL, "y: int32")                       \
  X(Count, NULL, NULL, "y: float")                            \
  X(NewCounter, NULL, NULL, NULL)                             \
  X(Exchange, NULL, NULL, NULL)                               \
  X(Misuse, "v: resource", "x: float", NULL)

#define COMPUTE(name, ...)                                    \
  static void compute_##name(void* kernel, Context context) { \
    (void)kernel;                                             \
    TF_Status* status = TF_NewStatus();                       \
    name(context, status);                                    \
    TF_OpKernelContext_Failure(context, status);              \
    TF_DeleteStatus(status);                                  \
  }
OPS(COMPUTE)
COMPUTE(AssignAdd, )

static void* read_shape(TF_OpKernelConstruction* construction) {
  TF_Status* status = TF_NewStatus();
  int64_t dims[2];
  TF_OpKernelConstruction_GetAttrTensorShape(construction, "shape", dims, 2, status);
  if (TF_GetCode(status) == TF_OK && (dims[0] != 2 || dims[1] != 3)) abort();
  TF_OpKernelConstruction_Failure(construction, status);
  TF_DeleteStatus(status);
  return NULL;
}

static void declare(const char* name, void (*compute)(void*, Context), const char* first,
                    const char* second, const char* output) {
  TF_Status* status = TF_NewStatus();
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder(name);
  if (first) TF_OpDefinitionBuilderAddInput(op, first);
  if (second) TF_OpDefinitionBuilderAddInput(op, second);
  if (output) TF_OpDefinitionBuilderAddOutput(op, output);
  TF_OpDefinitionBuilderAddAttr(op, "shape: shape = { dim { size: 2 } dim { size: 3 } }");
  TF_OpDefinitionBuilderSetIsStateful(op, true);
  TF_RegisterOpDefinition(op, status);
  TF_RegisterKernelBuilder(name, TF_NewKernelBuilder(name, "CPU", read_shape, compute, NULL),
                           status);
  TF_RegisterKernelBuilder(name, TF_NewKernelBuilder(name, "TOY", read_shape, compute, NULL),
                           status);
  TF_DeleteStatus(status);
}

#define DECLARE(name, ...) declare(#name, compute_##name, __VA_ARGS__);

static void replace_assign_add(const char* device, int priority) {
  TF_Status* status = TF_NewStatus();
  TF_KernelBuilder* kernel =
      TF_NewKernelBuilder("AssignAdd", device, NULL, compute_AssignAdd, NULL);
  TF_KernelBuilder_TypeConstraint(kernel, "T", TF_FLOAT, status);
  TF_KernelBuilder_Priority(kernel, priority);
  TF_RegisterKernelBuilder("AssignAdd", kernel, status);
  TF_DeleteStatus(status);
}

void TF_InitKernel(void) {
  offer_toy_kernels();
  replace_assign_add("CPU", 1);
  replace_assign_add("TOY", 0);
  OPS(DECLARE)
}
