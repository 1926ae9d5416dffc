// Executors: handles that are not ready, and how a failure spreads and is cleared.
#include "printing_device.h"

static Handle x, matrix;

static TFE_Context* AsyncContext() {
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_ContextOptionsSetAsync(options, 1);
  TFE_Context* context = TFE_NewContext(options, status);
  TFE_DeleteContextOptions(options);
  return context;
}

static void Wait(TFE_Executor* executor) {
  TFE_ExecutorWaitForAllPendingNodes(executor, status);
  Report("executor wait");
}

static void Wait(TFE_Context* context) {
  TFE_ContextAsyncWait(context, status);
  Report("context wait");
}

// Enqueues an op that will fail, and returns once it has.
static Handle Fail(TFE_Context* context) {
  Handle bad = Run("enqueue a mistake", NewOp(context, "MatMul", {x, x})).at(0);
  printf("dtype %d on %s\n", TFE_TensorHandleDataType(bad),
         TFE_TensorHandleDeviceName(bad, status));
  Show("its value", bad);
  // TensorFlow poisons the output a moment before the executor, and this wait clears neither.
  TFE_Executor* executor = TFE_ContextGetExecutorForThread(context);
  Wait(executor);
  TFE_DeleteExecutor(executor);
  return bad;
}

static void Order() {
  TFE_Context* context = AsyncContext();
  Handle variable = NewVariable(context, "v");
  Run("assign", NewOp(context, "AssignVariableOp", {variable, x}));
  Handles reads;
  for (int i = 0; i < 3; i++) {
    reads.push_back(Run("read", ReadOp(context, variable)).at(0));
    Run("add", NewOp(context, "AssignAddVariableOp", {variable, reads.back()}));
  }
  printf("dim %ld\n", TFE_TensorHandleDim(reads[2], 0, status));
  TFE_TensorHandleGetStatus(reads[2], status);
  Report("handle status");
  ShowAndDelete(reads);
  Try("a missing attribute", NewOp(context, "Cast", {x}));
  Handle ints = Ints({}, {1});
  Try("mixed dtypes", NewOp(context, "AddV2", {x, ints}));
  Wait(context);
  Delete({variable, ints});
  TFE_DeleteContext(context);
}

static void Failures() {
  TFE_Context* context = AsyncContext();
  TFE_Executor* executor = TFE_ContextGetExecutorForThread(context);
  printf("async %d\n", TFE_ExecutorIsAsync(executor));
  Handle good = Run("before", NewOp(context, "Neg", {x})).at(0);
  Handle bad = Fail(context);
  TFE_TensorHandleNumDims(bad, status);
  Report("its rank");
  Show("an earlier result", good);
  Try("a later op", NewOp(context, "Neg", {x}));
  TFE_DeleteTensorHandle(TFE_TensorHandleCopyToDevice(x, context, "CPU:0", status));
  Report("a later copy");
  Wait(executor);
  Wait(executor);
  TFE_ExecutorClearError(executor);
  Try("after clearing", NewOp(context, "Neg", {x}));
  Show("still poisoned", bad);
  Delete(Run("as an input", NewOp(context, "Neg", {bad})));
  Wait(context);
  Wait(context);
  Delete({Fail(context)});
  Wait(context);
  Try("after the wait", NewOp(context, "Neg", {x}));
  Delete({good, bad});
  TFE_DeleteExecutor(executor);
  Try("the context's executor lives on", NewOp(context, "Neg", {x}));
  TFE_DeleteContext(context);
}

static void PerThread() {
  TFE_Context* context = NewContext();
  TFE_Executor* old = TFE_ContextGetExecutorForThread(context);
  TFE_Executor* executor = TFE_NewExecutor(true, true, 2);
  TFE_ContextSetExecutorForThread(context, executor);
  Handle result = TFE_TensorHandleCopySharingTensor(matrix, status);
  for (int i = 0; i < 5; i++) {
    Handle next = Run("step", NewOp(context, "MatMul", {result, matrix})).at(0);
    Delete({result});
    result = next;
  }
  Handle bad = Fail(context);
  TFE_ContextSetExecutorForThread(context, old);
  printf("async %d\n", TFE_ExecutorIsAsync(old));
  Try("on another executor", NewOp(context, "Neg", {result}));
  Try("a poisoned input", NewOp(context, "Neg", {bad}));
  Try("a synchronous mistake", NewOp(context, "MatMul", {x, x}));
  Wait(old);
  Wait(executor);
  TFE_ExecutorClearError(executor);
  Wait(context);
  Delete({result, bad});
  TFE_DeleteExecutor(executor);
  TFE_DeleteExecutor(old);
  TFE_DeleteContext(context);
}

static void WithCustomDevice() {
  TFE_Context* context = AsyncContext();
  Register(context, LOCAL "CUSTOM:0");
  Try("forwarded", NewOp(context, "Neg", {x}, LOCAL "CUSTOM:0"));
  Try("a forwarded mistake", NewOp(context, "MatMul", {x, x}, LOCAL "CUSTOM:0"));
  Wait(context);
  TFE_DeleteContext(context);
}

static void Cancellation() {
  TFE_CancellationManager* manager = TFE_NewCancellationManager();
  auto show = [](void* manager) {
    auto* cancelled = static_cast<TFE_CancellationManager*>(manager);
    printf("cancelling %d, cancelled %d\n", TFE_CancellationManagerIsCancelling(cancelled),
           TFE_CancellationManagerIsCancelled(cancelled));
  };
  TFE_CancelCallback callback = {show, manager};
  TFE_CancellationToken tokens[4];
  for (auto& token : tokens)
    printf("token %ld\n", token = TFE_CancellationManagerGetToken(manager));
  for (int i = 0; i < 3; i++)
    printf("registered %d\n",
           TFE_CancellationManagerRegisterCallback(manager, tokens[i], &callback, "show"));
  printf("removed %d\n", TFE_CancellationManagerDeregisterCallback(manager, tokens[0]));
  printf("removed %d\n", TFE_CancellationManagerTryDeregisterCallback(manager, tokens[1]));
  printf("removed again %d\n", TFE_CancellationManagerDeregisterCallback(manager, tokens[0]));
  show(manager);
  TFE_Context* context = NewContext();
  for (int cancelled = 0; cancelled < 2; cancelled++) {
    TFE_Op* op = NewOp(context, "Neg", {x});
    TFE_OpSetCancellationManager(op, manager, status);
    Try("with a manager", op);
    TFE_CancellationManagerStartCancel(manager);
  }
  show(manager);
  printf("late %d", TFE_CancellationManagerRegisterCallback(manager, tokens[3], &callback, "show"));
  printf(" %d", TFE_CancellationManagerDeregisterCallback(manager, tokens[2]));
  printf(" %d\n", TFE_CancellationManagerTryDeregisterCallback(manager, tokens[2]));
  TFE_DeleteCancellationManager(manager);
  manager = TFE_NewCancellationManager();
  callback = {[](void*) { printf("deleting cancels\n"); }, nullptr};
  TFE_CancellationManagerRegisterCallback(manager, TFE_CancellationManagerGetToken(manager),
                                          &callback, "");
  TFE_DeleteCancellationManager(manager);
  TFE_DeleteContext(context);
}

int main() {
  x = Floats({2}, {1, -2}), matrix = Floats({2, 2}, {1, 1, 0, 1});
  Order();
  Failures();
  PerThread();
  WithCustomDevice();
  Cancellation();
  Delete({x, matrix});
}
