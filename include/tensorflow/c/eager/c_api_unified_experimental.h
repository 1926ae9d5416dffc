// One way to run ops, whether they are executed at once or traced into a function.

#ifndef TENSORFLOW_C_EAGER_C_API_UNIFIED_EXPERIMENTAL_H_
#define TENSORFLOW_C_EAGER_C_API_UNIFIED_EXPERIMENTAL_H_

#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/eager/c_api.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

// Where ops go: to an eager context, or into a function that is being traced.
typedef struct TF_ExecutionContext TF_ExecutionContext;

// An eager tensor, or a value inside a function that is being traced.
typedef struct TF_AbstractTensor TF_AbstractTensor;

// An op's type and attributes.
typedef struct TF_AbstractOp TF_AbstractOp;

// A function whose tracing has ended.
typedef struct TF_AbstractFunction TF_AbstractFunction;

// A list of tensors. It owns none of them.
typedef struct TF_OutputList TF_OutputList;

// -1 is an unknown rank, or an unknown size.
typedef struct TF_Shape {
  int num_dims;
  int64_t* dim_sizes;
} TF_Shape;

// ---- Contexts ----

TF_CAPI_EXPORT TF_ExecutionContext* TF_NewEagerExecutionContext(TFE_ContextOptions* options,
                                                                TF_Status* s);

// The TFE_Context of an eager `ctx`, which owns it.
TF_CAPI_EXPORT TFE_Context* TF_ExecutionContextGetTFEContext(TF_ExecutionContext* ctx,
                                                             TF_Status* s);

TF_CAPI_EXPORT void TF_DeleteExecutionContext(TFE_OPTIONAL TF_ExecutionContext* ctx);

// ---- Tracing ----

// Accepts "graphdef" and "mlir". There is one tracer, so this need not be called.
TF_CAPI_EXPORT void TF_SetTracingImplementation(const char* name, TF_Status* s);

// A context that traces its ops into a function of this name.
TF_CAPI_EXPORT TF_ExecutionContext* TF_CreateFunction(const char* fn_name, TF_Status* status);

// Adds the function's next input. The caller deletes the result.
TF_CAPI_EXPORT TF_AbstractTensor* TF_AddFunctionParameter(TF_ExecutionContext* func,
                                                          TF_DataType dtype, TF_Shape shape,
                                                          TF_Status* s);

// Ends the tracing, with `outputs` as the function's results. Deletes a tracing `ctx` even if it
// fails.
TF_CAPI_EXPORT TF_AbstractFunction* TF_FinalizeFunction(TF_ExecutionContext* ctx,
                                                        TF_OutputList* outputs, TF_Status* s);

// Makes the function's name an op type in `ctx`. The function may be deleted afterwards.
TF_CAPI_EXPORT void TF_ExecutionContextRegisterFunction(TF_ExecutionContext* ctx,
                                                        TF_AbstractFunction* func, TF_Status* s);

TF_CAPI_EXPORT void TF_DeleteAbstractFunction(TFE_OPTIONAL TF_AbstractFunction* func);

// ---- Ops ----

TF_CAPI_EXPORT TF_AbstractOp* TF_NewAbstractOp(TF_ExecutionContext* ctx);
TF_CAPI_EXPORT void TF_DeleteAbstractOp(TFE_OPTIONAL TF_AbstractOp* op);

// The op or function to run, such as "AddV2". Set it first.
TF_CAPI_EXPORT void TF_AbstractOpSetOpType(TF_AbstractOp* op, const char* op_type, TF_Status* s);

// Only while tracing: the node's name, which gets a suffix if it is taken.
TF_CAPI_EXPORT void TF_AbstractOpSetOpName(TF_AbstractOp* op, const char* op_name, TF_Status* s);

TF_CAPI_EXPORT void TF_AbstractOpSetAttrType(TF_AbstractOp* op, const char* attr_name,
                                             TF_DataType value, TF_Status* s);

// Runs or traces the op. Its outputs, which the caller deletes, replace the contents of `o`.
TF_CAPI_EXPORT void TF_ExecuteOperation(TF_AbstractOp* op, int num_inputs,
                                        TFE_ARRAY(num_inputs) TF_AbstractTensor* const* inputs,
                                        TF_OutputList* o, TF_Status* s);

// ---- Tensors ----

// Takes over the caller's reference to `t`.
TF_CAPI_EXPORT TF_AbstractTensor* TF_CreateAbstractTensorFromEagerTensor(TFE_TensorHandle* t,
                                                                         TF_Status* s);

// The handle of an eager tensor, which owns it.
TF_CAPI_EXPORT TFE_TensorHandle* TF_AbstractTensorGetEagerTensor(TF_AbstractTensor* at,
                                                                 TF_Status* s);

TF_CAPI_EXPORT void TF_DeleteAbstractTensor(TFE_OPTIONAL TF_AbstractTensor* at);

TF_CAPI_EXPORT TF_OutputList* TF_NewOutputList(void);
TF_CAPI_EXPORT void TF_DeleteOutputList(TFE_OPTIONAL TF_OutputList* o);

// Fills the list with this many nulls. An op with more outputs is then refused.
TF_CAPI_EXPORT void TF_OutputListSetNumOutputs(TF_OutputList* o, int num_outputs, TF_Status* s);

TF_CAPI_EXPORT int TF_OutputListNumOutputs(TF_OutputList* o);
TF_CAPI_EXPORT TF_AbstractTensor* TF_OutputListGet(TF_OutputList* o, int i);
TF_CAPI_EXPORT void TF_OutputListPushBack(TF_OutputList* o, TF_AbstractTensor* tensor,
                                          TF_Status* s);

#ifdef __cplusplus
}
#endif

#endif  // TENSORFLOW_C_EAGER_C_API_UNIFIED_EXPERIMENTAL_H_
