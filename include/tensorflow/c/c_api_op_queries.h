// Part of c_api_experimental.h: asking about an op without running it.

#ifndef TENSORFLOW_C_C_API_OP_QUERIES_H_
#define TENSORFLOW_C_C_API_OP_QUERIES_H_

#include <stdint.h>

#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

// The attribute that holds the length of a list input, such as AddN's "N". The string lasts.
TF_CAPI_EXPORT const char* TF_GetNumberAttrForOpListInput(const char* op_name, int input_index,
                                                          TF_Status* status);

// An op with its type attributes. Of two values for one, the first counts.
typedef struct TF_AttrBuilder TF_AttrBuilder;

TF_CAPI_EXPORT TF_AttrBuilder* TF_NewAttrBuilder(const char* op_name);
TF_CAPI_EXPORT void TF_DeleteAttrBuilder(TFE_OPTIONAL TF_AttrBuilder* builder);
TF_CAPI_EXPORT void TF_AttrBuilderSetType(TF_AttrBuilder* builder, const char* attr_name,
                                          TF_DataType value);
TF_CAPI_EXPORT void TF_AttrBuilderSetTypeList(TF_AttrBuilder* builder, const char* attr_name,
                                              TFE_ARRAY(num_values) const TF_DataType* values,
                                              int num_values);

// Fails with TF_NOT_FOUND unless a kernel for a type of device, such as "CPU", takes these types.
TF_CAPI_EXPORT void TF_AttrBuilderCheckCanRunOnDevice(TF_AttrBuilder* builder,
                                                      const char* device_type, TF_Status* status);

// A rank or size of -1 is unknown, and so is a dtype of 0.
typedef struct TF_ShapeAndType {
  int num_dims;
  int64_t* dims;
  TF_DataType dtype;
} TF_ShapeAndType;

// The layout is public, so a pointer to one can be checked for null only.
typedef struct TF_ShapeAndTypeList {
  int num_items;
  TF_ShapeAndType* items;
} TF_ShapeAndTypeList;

// The items start as scalars of unknown dtype.
TF_CAPI_EXPORT TF_ShapeAndTypeList* TF_NewShapeAndTypeList(int num_shapes);
TF_CAPI_EXPORT void TF_ShapeAndTypeListSetShape(TF_ShapeAndTypeList* shape_list, int index,
                                                TFE_ARRAY(num_dims) const int64_t* dims,
                                                int num_dims);
TF_CAPI_EXPORT void TF_ShapeAndTypeListSetUnknownShape(TF_ShapeAndTypeList* shape_list, int index);
TF_CAPI_EXPORT void TF_ShapeAndTypeListSetDtype(TF_ShapeAndTypeList* shape_list, int index,
                                                TF_DataType dtype);
TF_CAPI_EXPORT void TF_DeleteShapeAndTypeList(TFE_OPTIONAL TF_ShapeAndTypeList* shape_list);

// Deletes each list, and then frees the array.
TF_CAPI_EXPORT void TF_DeleteShapeAndTypeListArray(
    TFE_OPTIONAL TF_ShapeAndTypeList** shape_list_array, int num_items);

// Gives a list of the shapes of the op's outputs, for the caller to delete. The op needs neither
// inputs nor type attributes. `input_tensors` has a value or a null for each input shape. As in
// TensorFlow, the two other inputs are not read and no resource shapes are given.
TF_CAPI_EXPORT void TFE_InferShapes(
    TFE_Op* op, TF_ShapeAndTypeList* input_shapes, TFE_OPTIONAL TF_Tensor** input_tensors,
    TFE_OPTIONAL TF_ShapeAndTypeList* input_tensor_as_shapes,
    TFE_OPTIONAL TF_ShapeAndTypeList** input_resource_shapes_and_types,
    TFE_OPTIONAL TF_ShapeAndTypeList** output_shapes,
    TFE_OPTIONAL TF_ShapeAndTypeList*** output_resource_shapes_and_types, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif  // TENSORFLOW_C_C_API_OP_QUERIES_H_
