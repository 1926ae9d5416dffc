// Mistakes in defining ops and in writing kernels.
#include "support.h"

#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"

typedef void (*Compute)(void*, TF_OpKernelContext*);

static void define(const char* name, const char* input, const char* attr) {
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder(name);
  TF_OpDefinitionBuilderAddInput(op, input);
  TF_OpDefinitionBuilderAddOutput(op, "y: float");
  if (attr) TF_OpDefinitionBuilderAddAttr(op, attr);
  TF_RegisterOpDefinition(op, status);
}

// Runs the kernel on a matrix of threes. Returns the output, or null with the status set.
static Handle run_kernel(TF_KernelBuilder* kernel) {
  define("Mine", "x: float", NULL);
  TF_RegisterKernelBuilder("Mine", kernel, status);
  TFE_Context* context = new_context();
  Handle x = filled(2, 2, 3), y = run(context, "Mine", "", x, NULL);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(context);
  return y;
}

static TF_KernelBuilder* builder(Compute compute) {
  return TF_NewKernelBuilder("Mine", "CPU", NULL, compute, NULL);
}

static TF_OpKernelContext* kept;

static void pass_on(void* state, TF_OpKernelContext* ctx) {
  (void)state;
  TF_Tensor* x;
  TF_GetInput(kept = ctx, 0, &x, status);
  TF_SetOutput(ctx, 0, x, status);
  TF_DeleteTensor(x);
}

TEST(malformed_specs) {
  const char* attrs[] = {"",
                         "a",
                         "a: nothing",
                         "a: float >= 1",
                         "a: list(int) = 1",
                         "a: int = 'x'",
                         "a: {float int32}",
                         "a: {'x', 1}",
                         "a: {}",
                         "a: half",
                         "a: tensor = {",
                         "a: shape = 3",
                         "x: int",
                         "a: list(int) >= -1",
                         "a: \xff"};
  for (size_t i = 0; i < sizeof attrs / sizeof *attrs; i++) {
    define("Mine", "x: float", attrs[i]);
    FAILS(TF_INVALID_ARGUMENT, "Mine", "bad-spec");
  }
  define("Mine", "x: N * T", "N: int");
  FAILS(TF_INVALID_ARGUMENT, "x: N * T", "bad-spec");
  define("Mine", "x: float", "a: {'b'} = 'c'");
  FAILS(TF_INVALID_ARGUMENT, "'a'", "bad-attribute");
  define("Addons>Mine", "x: Ref(T)", "T: {numbertype, bool}");
  OK();
}

TEST(taken_names) {
  define("Mine", "x: float", NULL);
  define("Mine", "x: float", NULL);
  CHECK(TF_GetCode(status) == TF_ALREADY_EXISTS);
  define("Conv2D", "x: float", NULL);
  CHECK(TF_GetCode(status) == TF_ALREADY_EXISTS);
}

static void idle(void* state, TF_OpKernelContext* ctx) { (void)state, (void)ctx; }

TEST(output_never_set) {
  CHECK(!run_kernel(builder(idle)));
  FAILS(TF_INTERNAL, "output 0", "kernel-outputs");
}

static void blunder(void* state, TF_OpKernelContext* ctx) {
  CHECK(!TF_AllocateOutput(ctx, 0, TF_DOUBLE, NULL, 0, 8, status));
  FAILS(TF_INVALID_ARGUMENT, "float64", "wrong-dtype");
  CHECK(!TF_AllocateOutput(ctx, 0, TF_FLOAT, (int64_t[]){-1}, 1, 0, status));
  FAILS(TF_INVALID_ARGUMENT, "[-1]", "bad-shape");
  CHECK(!TF_AllocateTemp(ctx, TF_FLOAT, (int64_t[]){1L << 55}, 1, NULL, status));
  CHECK(TF_GetCode(status) == TF_RESOURCE_EXHAUSTED);
  CHECK(!TF_GetMutableOutput(ctx, 0, status));
  FAILS(TF_FAILED_PRECONDITION, "output 0", "kernel-outputs");
  CHECK(!TF_ForwardInputOrAllocateOutput(ctx, (int[]){1}, 1, 0, NULL, 0, NULL, status));
  FAILS(TF_OUT_OF_RANGE, "index 1", "bad-index");
  CHECK(!TF_InputDatatype(ctx, 1) && !TF_GetOpKernelRequestedInput(ctx, (size_t)-1).data);
  TF_DecNumDeferredOps(ctx);
  TF_Tensor* number = TF_AllocateTemp(ctx, TF_INT32, NULL, 0, NULL, status);
  TF_SetOutput(ctx, 0, number, status);
  FAILS(TF_INVALID_ARGUMENT, "int32", "wrong-dtype");
  TF_DeleteTensor(number);
  pass_on(state, ctx);
}

TEST(refused_calls_leave_the_kernel_usable) { CHECK(take(run_kernel(builder(blunder))) == 3); }

TEST(context_used_after_the_call) {
  CHECK(take(run_kernel(builder(pass_on))) == 3);
  CHECK(!TF_AllocateOutput(kept, 0, TF_FLOAT, NULL, 0, 4, status));
  FAILS(TF_INVALID_ARGUMENT, "context", "deleted-pointer");
  TF_InputRange_Args range = {TF_InputRange_Args_STRUCT_SIZE, NULL, 0, 0, status};
  TF_SetStatus(status, TF_OK, "");
  TF_InputRange(kept, "x", &range);
  CHECK(TF_GetCode(status) == TF_INVALID_ARGUMENT);
}

static void finish_twice(void* state, TF_OpKernelContext* ctx, TF_AsyncOpKernelDoneCallback* done) {
  pass_on(state, ctx);
  TF_RunAsyncOpKernelDoneCallback(done);
  TF_RunAsyncOpKernelDoneCallback(done);
  CHECK(TF_NumInputs(ctx) == -1);
}

TEST(done_called_twice) {
  CHECK(take(run_kernel(TF_NewAsyncKernelBuilder("Mine", "CPU", NULL, finish_twice, NULL))) == 3);
}

static void defer(void* state, TF_OpKernelContext* ctx) {
  TF_IncNumDeferredOps(ctx);
  pass_on(state, ctx);
}

TEST(deferred_work_keeps_the_context) {
  CHECK(take(run_kernel(builder(defer))) == 3);
  CHECK(TF_NumInputs(kept) == 1 && !TF_GetMutableOutput(kept, 0, status));
  TF_DecNumDeferredOps(kept);
  CHECK(TF_NumInputs(kept) == -1);
}

TEST(misspelt_host_memory) {
  TF_KernelBuilder* kernel = builder(pass_on);
  TF_KernelBuilder_HostMemory(kernel, "xx");
  CHECK(!run_kernel(kernel));
  FAILS(TF_INVALID_ARGUMENT, "'xx'", "unknown-name");
}

TEST(kernel_defs) {
  TF_RegisterKernelBuilderWithKernelDef("\xff", "Mine", builder(idle), status);
  FAILS(TF_INVALID_ARGUMENT, "KernelDef", "bad-proto");
  const char preferred[] = "\n\4Mine\22\3CPU\60\1";
  TF_RegisterKernelBuilderWithKernelDef(preferred, "Mine", builder(pass_on), status);
  TF_Buffer* listed = TF_GetRegisteredKernelsForOp("Mine", status);
  CHECK(memmem(listed->data, listed->length, preferred, strlen(preferred)));
  TF_DeleteBuffer(listed);
  CHECK(take(run_kernel(builder(idle))) == 3);
}

static void serialize(void* state, TF_OpKernelContext* ctx) {
  TF_Buffer* buffers[] = {TF_NewBuffer(), TF_NewBuffer(), TF_NewBuffer()};
  TF_GetSerializedConfigProto(ctx, buffers[0], status);
  OK();
  TF_GetSerializedFunctionDefLibrary(ctx, buffers[1], status);
  OK();
  TF_GetSerializedResourceHandleProto(ctx, 0, buffers[2], status);
  FAILS(TF_INVALID_ARGUMENT, "input 0", "wrong-dtype");
  for (int i = 0; i < 3; i++) TF_DeleteBuffer(buffers[i]);
  pass_on(state, ctx);
}

TEST(serialized_messages) { CHECK(take(run_kernel(builder(serialize))) == 3); }
