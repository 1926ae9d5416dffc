// Shared by the parity programs that make functions and import graphs.
#pragma once

#include "graph_common.h"
#include "tensorflow/c/c_api_experimental.h"

inline TF_Function* ToFunction(TF_Graph* graph, const char* name, const Outputs& inputs,
                               const Outputs& outputs) {
  return TF_GraphToFunction(graph, name, 0, -1, nullptr, inputs.size(), inputs.data(),
                            outputs.size(), outputs.data(), nullptr, nullptr, nullptr, status);
}

// `build` gives the result for a float argument.
inline TF_Function* Unary(const char* name, std::function<TF_Output(TF_Graph*, TF_Output)> build) {
  TF_Graph* graph = TF_NewGraph();
  TF_Output x = Placeholder(graph, "x");
  TF_Function* function = ToFunction(graph, name, {x}, {build(graph, x)});
  TF_DeleteGraph(graph);
  return function;
}

inline TF_Function* Unary(const char* name, const char* op) {
  return Unary(name, [&](TF_Graph* graph, TF_Output x) { return AddNode(graph, op, "y", {x}); });
}

// Deletes the function.
inline void AddFunction(TFE_Context* context, TF_Function* function) {
  TFE_ContextAddFunction(context, function, status);
  Report(TF_FunctionName(function));
  TF_DeleteFunction(function);
}
