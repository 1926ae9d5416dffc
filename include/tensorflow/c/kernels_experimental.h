// Variables and tensor lists, for kernels.
//
// A variable is an input that is a resource handle or, in a graph, a reference. A kernel may write
// to a variable's tensor until the kernel ends, and values that were read before do not change.
//
// The callbacks run before the call returns, and delete the tensors that they are given. `copyFunc`
// is called when the variable's memory is shared; if it is null, tfe makes the copy.

#ifndef TENSORFLOW_C_KERNELS_EXPERIMENTAL_H_
#define TENSORFLOW_C_KERNELS_EXPERIMENTAL_H_

#include "tensorflow/c/kernels.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_VariableInputLockHolder TF_VariableInputLockHolder;
typedef struct TF_CoordinationServiceAgent TF_CoordinationServiceAgent;

// ---- Assigning ----

// Gives the variable another input's value. With `validate_shape`, one that has a value must keep
// its shape.
TF_CAPI_EXPORT void TF_AssignVariable(
    TF_OpKernelContext* ctx, int input_index, int value_index, bool validate_shape,
    TFE_OPTIONAL void (*copyFunc)(TF_OpKernelContext* ctx, TF_Tensor* source, TF_Tensor* dest),
    TF_Status* status);

// The same for a reference, which also becomes an output. It locks whatever `use_locking` is.
TF_CAPI_EXPORT void TF_AssignRefVariable(
    TF_OpKernelContext* ctx, int input_ref_index, int output_ref_index, int value_index,
    bool use_locking, bool validate_shape,
    TFE_OPTIONAL void (*copyFunc)(TF_OpKernelContext* ctx, TF_Tensor* source, TF_Tensor* dest),
    TF_Status* status);

// Locks the variable, and has `updateFunc` change its `tensor` by a `value` of the same shape. `Op`
// is passed on as it is.
TF_CAPI_EXPORT void TF_AssignUpdateVariable(
    TF_OpKernelContext* ctx, int input_index, int value_index, int Op, int isVariantType,
    TFE_OPTIONAL void (*copyFunc)(TF_OpKernelContext* ctx, TF_Tensor* source, TF_Tensor* dest),
    void (*updateFunc)(TF_OpKernelContext* ctx, TF_Tensor* tensor, TF_Tensor* value, int Op),
    TF_Status* status);

// ---- Writing in place ----

// If `do_lock` is set, locks the variables among `inputs`, in an order that all kernels share. One
// may be listed twice. The locks last until the holder is released, or else until the kernel ends.
TF_CAPI_EXPORT void TF_MaybeLockVariableInputMutexesInOrder(
    TF_OpKernelContext* ctx, bool do_lock, bool sparse, TFE_ARRAY(len) const int* const inputs,
    size_t len,
    TFE_OPTIONAL void (*copyFunc)(TF_OpKernelContext* ctx, TF_Tensor* source, TF_Tensor* dest),
    TF_VariableInputLockHolder** lockHolder, TF_Status* status);
TF_CAPI_EXPORT void TF_ReleaseVariableInputLockHolder(
    TFE_OPTIONAL TF_VariableInputLockHolder* lockHolder);

// The variable's own memory, in a tensor for the caller to delete. The flags make no difference.
TF_CAPI_EXPORT void TF_GetInputTensorFromVariable(
    TF_OpKernelContext* ctx, int input, bool lock_held, bool isVariantType, bool sparse,
    TFE_OPTIONAL void (*copyFunc)(TF_OpKernelContext* ctx, TF_Tensor* source, TF_Tensor* dest),
    TF_Tensor** out, TF_Status* status);

// ---- References ----

TF_CAPI_EXPORT bool TF_IsRefInput(TF_OpKernelContext* ctx, int i, TF_Status* status);

// A mistake fails the op.
TF_CAPI_EXPORT void TF_OpKernelContext_ForwardRefInputToRefOutput(TF_OpKernelContext* ctx,
                                                                  int32_t input_index,
                                                                  int32_t output_index);

// Makes output 0 a reference to a new variable, which lasts no longer than the graph's run. An
// empty name stands for the node's. `plugin_allocator` borrows a tensor of the dtype and shape,
// which it may fill, or point at other memory with TF_TensorBitcastFrom.
TF_CAPI_EXPORT void TF_TemporaryVariable(
    TF_OpKernelContext* ctx, TF_DataType dtype, TFE_ARRAY(num_dims) const int64_t* dims,
    int num_dims, TF_StringView* var_name,
    TFE_OPTIONAL void (*plugin_allocator)(TF_OpKernelContext*, TF_Tensor*, TF_DataType,
                                          const int64_t*, int, TF_Status*),
    TF_Status* tf_status);

// Makes output 0 the last value of the temporary variable that input `index` refers to.
TF_CAPI_EXPORT void TF_DestroyTemporaryVariable(TF_OpKernelContext* ctx, const int index,
                                                TF_StringView* var_name, TF_Status* tf_status);

// ---- By name ----

// TF_GetInput, for an argument that is not a list.
TF_CAPI_EXPORT void TF_GetInputByName(TF_OpKernelContext* ctx, const char* inputName,
                                      TF_Tensor** tensor, TF_Status* status);

// The sizes in a shape attribute, which must all be known. `num_dims` must be its rank.
TF_CAPI_EXPORT void TF_OpKernelConstruction_GetAttrTensorShape(TF_OpKernelConstruction* ctx,
                                                               const char* attr_name,
                                                               TFE_OUTPUTS(num_dims) int64_t* dims,
                                                               size_t num_dims, TF_Status* status);

// ---- Tensor lists. The callback fills `out` for each element, in the device's memory. ----

// Makes output 0 the sum of the lists that are the inputs.
TF_CAPI_EXPORT void TF_AddNVariant(TF_OpKernelContext* ctx,
                                   void (*binary_add_func)(TF_OpKernelContext* ctx, TF_Tensor* a,
                                                           TF_Tensor* b, TF_Tensor* out),
                                   TF_Status* status);

// Makes output 0 a list like input 0.
TF_CAPI_EXPORT void TF_ZerosLikeVariant(TF_OpKernelContext* ctx,
                                        void (*zeros_like_func)(TF_OpKernelContext* ctx,
                                                                TF_Tensor* input, TF_Tensor* out),
                                        TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif  // TENSORFLOW_C_KERNELS_EXPERIMENTAL_H_
