// Part of c_api.h: reading an operation's attributes.

#ifndef TENSORFLOW_C_C_API_ATTRS_H_
#define TENSORFLOW_C_C_API_ATTRS_H_

#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api_graph.h"
#include "tensorflow/c/tf_attrtype.h"
#include "tensorflow/c/tf_buffer.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"
#include "tensorflow/c/tf_tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_AttrMetadata {
  unsigned char is_list;
  int64_t list_size;  // -1 if it is no list.
  TF_AttrType type;   // Of the value, or of each item.
  // The bytes of a string or the rank of a shape, summed over a list. Otherwise -1.
  int64_t total_size;
} TF_AttrMetadata;

TF_CAPI_EXPORT TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation* oper,
                                                           const char* attr_name,
                                                           TF_Status* status);

// The attributes, defaults included, in no promised order. A name is written with no final NUL.
TF_CAPI_EXPORT int TF_OperationGetNumAttrs(TF_Operation* oper);
TF_CAPI_EXPORT int TF_OperationGetAttrNameLength(TF_Operation* oper, int i);
TF_CAPI_EXPORT void TF_OperationGetAttrName(TF_Operation* oper, int i, char* output,
                                            TF_Status* status);

// Each getter fails if the attribute is missing or of another type. Of a string, a shape or a list,
// it writes as much as there is room for.
TF_CAPI_EXPORT void TF_OperationGetAttrInt(TF_Operation* oper, const char* attr_name,
                                           int64_t* value, TF_Status* status);
TF_CAPI_EXPORT void TF_OperationGetAttrIntList(TF_Operation* oper, const char* attr_name,
                                               TFE_OUTPUTS(max_values) int64_t* values,
                                               int max_values, TF_Status* status);
TF_CAPI_EXPORT void TF_OperationGetAttrFloat(TF_Operation* oper, const char* attr_name,
                                             float* value, TF_Status* status);
TF_CAPI_EXPORT void TF_OperationGetAttrFloatList(TF_Operation* oper, const char* attr_name,
                                                 TFE_OUTPUTS(max_values) float* values,
                                                 int max_values, TF_Status* status);
TF_CAPI_EXPORT void TF_OperationGetAttrBool(TF_Operation* oper, const char* attr_name,
                                            unsigned char* value, TF_Status* status);
TF_CAPI_EXPORT void TF_OperationGetAttrBoolList(TF_Operation* oper, const char* attr_name,
                                                TFE_OUTPUTS(max_values) unsigned char* values,
                                                int max_values, TF_Status* status);
TF_CAPI_EXPORT void TF_OperationGetAttrType(TF_Operation* oper, const char* attr_name,
                                            TF_DataType* value, TF_Status* status);
TF_CAPI_EXPORT void TF_OperationGetAttrTypeList(TF_Operation* oper, const char* attr_name,
                                                TFE_OUTPUTS(max_values) TF_DataType* values,
                                                int max_values, TF_Status* status);
TF_CAPI_EXPORT void TF_OperationGetAttrString(TF_Operation* oper, const char* attr_name,
                                              TFE_OPTIONAL void* value, size_t max_length,
                                              TF_Status* status);
TF_CAPI_EXPORT void TF_OperationGetAttrShape(TF_Operation* oper, const char* attr_name,
                                             TFE_OPTIONAL int64_t* value, int num_dims,
                                             TF_Status* status);

// The items point into `storage`, which needs room for the metadata's `total_size`.
TF_CAPI_EXPORT void TF_OperationGetAttrStringList(TF_Operation* oper, const char* attr_name,
                                                  TFE_OUTPUTS(max_values) void** values,
                                                  TFE_OUTPUTS(max_values) size_t* lengths,
                                                  int max_values, TFE_OPTIONAL void* storage,
                                                  size_t storage_size, TF_Status* status);
TF_CAPI_EXPORT void TF_OperationGetAttrShapeList(TF_Operation* oper, const char* attr_name,
                                                 TFE_OUTPUTS(num_shapes) int64_t** dims,
                                                 TFE_OUTPUTS(num_shapes) int* num_dims,
                                                 int num_shapes, TFE_OPTIONAL int64_t* storage,
                                                 int storage_size, TF_Status* status);

// The caller must delete the tensors.
TF_CAPI_EXPORT void TF_OperationGetAttrTensor(TF_Operation* oper, const char* attr_name,
                                              TF_Tensor** value, TF_Status* status);
TF_CAPI_EXPORT void TF_OperationGetAttrTensorList(TF_Operation* oper, const char* attr_name,
                                                  TFE_OUTPUTS(max_values) TF_Tensor** values,
                                                  int max_values, TF_Status* status);

// These fill an empty buffer, with a serialized TensorShapeProto or AttrValue.
TF_CAPI_EXPORT void TF_OperationGetAttrTensorShapeProto(TF_Operation* oper, const char* attr_name,
                                                        TF_Buffer* value, TF_Status* status);
TF_CAPI_EXPORT void TF_OperationGetAttrValueProto(TF_Operation* oper, const char* attr_name,
                                                  TF_Buffer* output_attr_value, TF_Status* status);

// Makes a buffer for each shape, which the caller must delete.
TF_CAPI_EXPORT void TF_OperationGetAttrTensorShapeProtoList(TF_Operation* oper,
                                                            const char* attr_name,
                                                            TFE_OUTPUTS(max_values)
                                                                TF_Buffer** values,
                                                            int max_values, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif  // TENSORFLOW_C_C_API_ATTRS_H_
