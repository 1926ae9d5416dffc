// The same code, run eagerly and traced.
#include "common.h"
#include "tensorflow/c/eager/c_api_unified_experimental.h"

using Tensors = std::vector<TF_AbstractTensor*>;

static TF_AbstractTensor* Apply(TF_ExecutionContext* ctx, const char* type, Tensors inputs) {
  TF_AbstractOp* op = TF_NewAbstractOp(ctx);
  TF_OutputList* list = TF_NewOutputList();
  TF_AbstractOpSetOpType(op, type, status);
  Report(type);
  TF_AbstractOpSetOpName(op, "node", status);
  Report("  name");
  if (!strcmp(type, "Cast")) TF_AbstractOpSetAttrType(op, "DstT", TF_INT32, status);
  TF_OutputListSetNumOutputs(list, 1, status);
  TF_ExecuteOperation(op, inputs.size(), inputs.data(), list, status);
  TF_AbstractTensor* result = Report("  execute") ? TF_OutputListGet(list, 0) : nullptr;
  printf("  %d outputs\n", TF_OutputListNumOutputs(list));
  TF_DeleteOutputList(list);
  TF_DeleteAbstractOp(op);
  return result;
}

static TF_AbstractTensor* Model(TF_ExecutionContext* ctx, TF_AbstractTensor* x) {
  TF_AbstractTensor* product = Apply(ctx, "MatMul", {x, x});
  TF_AbstractTensor* result = Apply(ctx, "Cast", {product});
  TF_DeleteAbstractTensor(product);
  return result;
}

static void ShowAndDelete(TF_AbstractTensor* tensor) {
  Show("result", TF_AbstractTensorGetEagerTensor(tensor, status));
  TF_DeleteAbstractTensor(tensor);
}

static void Misuse(TF_ExecutionContext* eager, TF_AbstractTensor* value) {
  TF_ExecutionContext* graph = TF_CreateFunction("misused", status);
  TF_AbstractTensor* x = TF_AddFunctionParameter(graph, TF_FLOAT, {-1, nullptr}, status);
  Apply(graph, "Neg", {value});
  TF_AbstractTensorGetEagerTensor(x, status);
  Report("handle of a traced tensor");
  TF_ExecutionContextGetTFEContext(graph, status);
  Report("context of a trace");
  TF_AddFunctionParameter(eager, TF_FLOAT, {-1, nullptr}, status);
  Report("eager parameter");

  TF_AbstractOp* op = TF_NewAbstractOp(graph);
  TF_AbstractOpSetOpName(op, "early", status);
  Report("name before type");
  for (int i = 0; i < 2; i++) {
    TF_AbstractOpSetOpType(op, "Neg", status);
    Report("type");
    TF_AbstractOpSetOpName(op, "name", status);
    Report("name");
  }
  TF_DeleteAbstractOp(op);
  TF_DeleteAbstractTensor(x);
  TF_DeleteExecutionContext(graph);
}

int main() {
  for (const char* name : {"nonesuch", "graphdef"}) {
    TF_SetTracingImplementation(name, status);
    Report(name);
  }
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TF_ExecutionContext* eager = TF_NewEagerExecutionContext(options, status);
  TFE_DeleteContextOptions(options);
  auto* value = TF_CreateAbstractTensorFromEagerTensor(Floats({2, 2}, {1, 2, 3, 4}), status);
  ShowAndDelete(Model(eager, value));

  TF_ExecutionContext* graph = TF_CreateFunction("model", status);
  int64_t sizes[] = {-1, 2};
  TF_AbstractTensor* x = TF_AddFunctionParameter(graph, TF_FLOAT, {2, sizes}, status);
  TF_AbstractTensor* y = Model(graph, x);
  TF_OutputList* results = TF_NewOutputList();
  TF_OutputListPushBack(results, y, status);
  TF_AbstractFunction* function = TF_FinalizeFunction(graph, results, status);
  Report("finalize");
  TF_DeleteOutputList(results);
  TF_DeleteAbstractTensor(x);
  TF_DeleteAbstractTensor(y);
  for (int i = 0; i < 2; i++) {
    TF_ExecutionContextRegisterFunction(eager, function, status);
    Report("register");
  }
  TF_DeleteAbstractFunction(function);
  ShowAndDelete(Apply(eager, "model", {value}));
  TFE_Context* context = TF_ExecutionContextGetTFEContext(eager, status);
  Try("by name", NewOp(context, "model", {TF_AbstractTensorGetEagerTensor(value, status)}));

  Misuse(eager, value);
  TF_DeleteAbstractTensor(value);
  TF_DeleteExecutionContext(eager);
}
