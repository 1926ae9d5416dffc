// Shared by the parity programs that build and run graphs.
#pragma once

#include <functional>

#include "common.h"
#include "tensorflow/c/c_api.h"

using Outputs = std::vector<TF_Output>;
using Operations = std::vector<TF_Operation*>;
using Feeds = std::vector<std::pair<TF_Output, TF_Tensor*>>;
using Describe = std::function<void(TF_OperationDescription*)>;

template <typename T>
TF_Tensor* NewTensor(TF_DataType dtype, std::vector<int64_t> dims, std::vector<T> values) {
  size_t size = values.size() * sizeof(T);
  TF_Tensor* tensor = TF_AllocateTensor(dtype, dims.data(), dims.size(), size);
  if (size) memcpy(TF_TensorData(tensor), values.data(), size);
  return tensor;
}

inline TF_Tensor* FloatTensor(std::vector<int64_t> dims, std::vector<float> values) {
  return NewTensor(TF_FLOAT, dims, values);
}

inline TF_Tensor* IntTensor(std::vector<int64_t> dims, std::vector<int32_t> values) {
  return NewTensor(TF_INT32, dims, values);
}

// Prints the tensor and deletes it.
inline void PrintTensor(TF_Tensor* tensor) {
  printf("  dtype %d, shape", TF_TensorType(tensor));
  for (int i = 0; i < TF_NumDims(tensor); i++) printf(" %ld", TF_Dim(tensor, i));
  printf(":");
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++) PrintElement(tensor, i);
  printf("\n");
  TF_DeleteTensor(tensor);
}

// The first output of a new node, whose `oper` is null if it was refused. Only that is reported.
// `describe` sets attributes, or adds lists and control inputs.
inline TF_Output AddNode(TF_Graph* graph, const char* op, const std::string& name,
                         const Outputs& inputs = {}, const Describe& describe = nullptr) {
  TF_OperationDescription* desc = TF_NewOperation(graph, op, name.c_str());
  for (TF_Output input : inputs) TF_AddInput(desc, input);
  if (describe) describe(desc);
  TF_Operation* oper = TF_FinishOperation(desc, status);
  if (!oper) Report(name.c_str());
  return {oper, 0};
}

// Deletes the tensor.
inline TF_Output Const(TF_Graph* graph, const std::string& name, TF_Tensor* value) {
  TF_Output output = AddNode(graph, "Const", name, {}, [&](auto* desc) {
    TF_SetAttrType(desc, "dtype", TF_TensorType(value));
    TF_SetAttrTensor(desc, "value", value, status);
  });
  TF_DeleteTensor(value);
  return output;
}

// Of unknown rank.
inline TF_Output Placeholder(TF_Graph* graph, const std::string& name,
                             TF_DataType dtype = TF_FLOAT) {
  return AddNode(graph, "Placeholder", name, {},
                 [&](auto* desc) { TF_SetAttrType(desc, "dtype", dtype); });
}

inline TF_Output Placeholder(TF_Graph* graph, const std::string& name, TF_DataType dtype,
                             std::vector<int64_t> dims) {
  return AddNode(graph, "Placeholder", name, {}, [&](auto* desc) {
    TF_SetAttrType(desc, "dtype", dtype);
    TF_SetAttrShape(desc, "shape", dims.data(), dims.size());
  });
}

inline void PrintShape(TF_Graph* graph, TF_Output output) {
  int rank = TF_GraphGetTensorNumDims(graph, output, status);
  std::vector<int64_t> dims(rank < 0 ? 0 : rank);
  TF_GraphGetTensorShape(graph, output, dims.data(), rank, status);
  printf("%s:%d has rank %d:", TF_OperationName(output.oper), output.index, rank);
  for (int64_t size : dims) printf(" %ld", size);
  printf("\n");
}

inline TF_Session* NewSession(TF_Graph* graph, const std::string& config = "") {
  TF_SessionOptions* options = TF_NewSessionOptions();
  if (!config.empty()) TF_SetConfig(options, config.data(), config.size(), status);
  TF_Session* session = TF_NewSession(graph, options, status);
  TF_DeleteSessionOptions(options);
  return session;
}

// Prints the code and the results, and deletes the fed tensors.
inline void RunSession(const char* label, TF_Session* session, const Feeds& feeds,
                       const Outputs& fetches, const Operations& targets = {}) {
  Outputs inputs;
  std::vector<TF_Tensor*> values, results(fetches.size());
  for (auto [input, value] : feeds) inputs.push_back(input), values.push_back(value);
  TF_SessionRun(session, nullptr, inputs.data(), values.data(), feeds.size(), fetches.data(),
                results.data(), fetches.size(), targets.data(), targets.size(), nullptr, status);
  if (Report(label)) {
    for (TF_Tensor* result : results) PrintTensor(result);
  }
  for (TF_Tensor* value : values) TF_DeleteTensor(value);
}

// The same, in a session of its own.
inline void RunGraph(const char* label, TF_Graph* graph, const Feeds& feeds, const Outputs& fetches,
                     const Operations& targets = {}) {
  TF_Session* session = NewSession(graph);
  RunSession(label, session, feeds, fetches, targets);
  TF_DeleteSession(session, status);
}
