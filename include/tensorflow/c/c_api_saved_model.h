// Part of c_api.h: loading a SavedModel.

#ifndef TENSORFLOW_C_C_API_SAVED_MODEL_H_
#define TENSORFLOW_C_C_API_SAVED_MODEL_H_

#include "tensorflow/c/c_api_graph.h"
#include "tensorflow/c/c_api_session.h"
#include "tensorflow/c/tf_buffer.h"

#ifdef __cplusplus
extern "C" {
#endif

// Loads the graph with exactly these tags, usually just "serve", from the folder `export_dir` into
// `graph`, which must be empty and stays so on failure. Returns a session in which the variables
// are restored and the init op has run. `meta_graph_def`, which must be empty too, gets the
// serialized MetaGraphDef, whose signatures name the inputs and outputs.
//
// A model can read and write files, so load only one that you would run as a program.
TF_CAPI_EXPORT TF_Session* TF_LoadSessionFromSavedModel(
    const TF_SessionOptions* session_options, TFE_OPTIONAL const TF_Buffer* run_options,
    const char* export_dir, TFE_ARRAY(tags_len) const char* const* tags, int tags_len,
    TF_Graph* graph, TFE_OPTIONAL TF_Buffer* meta_graph_def, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif  // TENSORFLOW_C_C_API_SAVED_MODEL_H_
