// Saves a checkpoint with SaveV2, and looks at it through TF_CheckpointReader.
#include <filesystem>

#include "common.h"
#include "tensorflow/c/c_api_experimental.h"

static Handle Strings(std::vector<int64_t> dims, std::vector<std::string> values) {
  std::vector<TF_TString> strings(values.size());
  for (size_t i = 0; i < values.size(); i++) {
    TF_StringInit(&strings[i]);
    TF_StringCopy(&strings[i], values[i].data(), values[i].size());
  }
  return Make(TF_STRING, dims, strings);
}

static void Save(const std::string& prefix) {
  TFE_Context* context = NewContext();
  Handles named = {Strings({}, {prefix}), Strings({6}, {"w", "step", "é", "cut", "cut", "none"}),
                   Strings({6}, {"", "", "", "3 2 2,1:-", "3 2 0,2:-", ""})};
  Handles tensors = {Floats({2, 3}, {1, 2, 3, 4, 5, 6}),
                     Ints({}, {7}),
                     Strings({2}, {"", std::string(200, 'x')}),
                     Floats({1, 2}, {5, 6}),
                     Floats({2, 2}, {1, 2, 3, 4}),
                     Floats({0, 4}, {})};
  TFE_Op* op = NewOp(context, "SaveV2", named);
  TFE_OpAddInputList(op, tensors.data(), tensors.size(), status);
  Try("SaveV2", op);
  Delete(named);
  Delete(tensors);
  TFE_DeleteContext(context);
}

static void Describe(TF_CheckpointReader* reader, const char* name) {
  int rank = TF_CheckpointReaderGetVariableNumDims(reader, name);
  printf("%s: has %d, dtype %d, rank %d\n", name, TF_CheckpointReaderHasTensor(reader, name),
         TF_CheckpointReaderGetVariableDataType(reader, name), rank);
  std::vector<int64_t> dims(rank);
  TF_CheckpointReaderGetVariableShape(reader, name, dims.data(), rank, status);
  Report("shape");
  for (int64_t size : dims) printf("  %ld\n", size);
  dims.push_back(0);
  TF_CheckpointReaderGetVariableShape(reader, name, dims.data(), rank + 1, status);
  Report("wrong rank");
}

static void Read(TF_CheckpointReader* reader, const char* name) {
  TF_Tensor* tensor = TF_CheckpointReaderGetTensor(reader, name, status);
  if (!Report(name)) return;
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++) PrintElement(tensor, i);
  printf("\n");
  TF_DeleteTensor(tensor);
}

static void Inspect(const char* label, const std::string& prefix) {
  TF_CheckpointReader* reader = TF_NewCheckpointReader(prefix.c_str(), status);
  if (!Report(label)) return;
  for (int i = 0; i < TF_CheckpointReaderSize(reader); i++) {
    Describe(reader, TF_CheckpointReaderGetVariable(reader, i));
    Read(reader, TF_CheckpointReaderGetVariable(reader, i));
  }
  printf("has W: %d\n", TF_CheckpointReaderHasTensor(reader, "W"));
  Read(reader, "W");
  TF_DeleteCheckpointReader(reader);
}

int main() {
  std::string folder = std::filesystem::temp_directory_path() / "tfe reader XXXXXX";
  std::string prefix = std::string(mkdtemp(folder.data())) + "/model";
  Inspect("missing", prefix);
  Save(prefix);
  Inspect("whole", prefix);
  std::filesystem::remove(prefix + ".data-00000-of-00001");
  TF_CheckpointReader* reader = TF_NewCheckpointReader(prefix.c_str(), status);
  Report("no shard");
  Read(reader, "w");
  TF_DeleteCheckpointReader(reader);
  std::filesystem::resize_file(prefix + ".index", 100);
  Inspect("truncated", prefix);
  std::filesystem::remove_all(folder);
  TF_DeleteStatus(status);
}
