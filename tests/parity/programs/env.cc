// env.h on local files, or on the scheme "one" of the plugin that is the argument.
#include "tensorflow/c/env.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <set>
#include <string>

#include "tensorflow/c/c_api.h"

static TF_Status* status = TF_NewStatus();
static std::string root;

#define SHOW(call) (call, printf("%s: %d\n", #call, TF_GetCode(status)))
#define AT(name) (root + name).c_str()

static void write_file(const char* name) {
  TF_WritableFileHandle* file = nullptr;
  SHOW(TF_NewWritableFile(AT(name), &file, status));
  if (!file) return;
  SHOW(TF_AppendWritableFile(file, "a\0c", 3, status));
  SHOW(TF_FlushWritableFile(file, status));
  SHOW(TF_SyncWritableFile(file, status));
  SHOW(TF_CloseWritableFile(file, status));
}

static void print_all(TF_StringStream* list) {
  std::set<std::string> names;
  const char* name;
  while (TF_StringStreamNext(list, &name)) names.insert(name);
  for (auto& each : names) printf("%s ", each.c_str());
  printf("ends with %p\n", (const void*)name);
  TF_StringStreamDone(list);
}

static void files() {
  for (auto name : {"/d", "/d", "/d/e", "/no/e"}) SHOW(TF_CreateDir(AT(name), status));
  for (auto name : {"/d/f", "/d/e/g", "/d", "/no/f", "/d/f/g"}) write_file(name);
  for (auto name : {"/d/f", "/d//e/../f", "/d", "/no", "/d/f/g"}) {
    TF_FileStatistics stats = {7, 0, false};
    SHOW(TF_FileStat(AT(name), &stats, status));
    printf("%d %d\n", stats.is_directory ? -1 : (int)stats.length, stats.mtime_nsec > 0);
    SHOW(print_all(TF_GetChildren(AT(name), status)));
  }
  for (auto name : {"/d", "/d/f", "/no"}) SHOW(TF_DeleteDir(AT(name), status));
  for (auto name : {"/d", "/d/f", "/d/f"}) SHOW(TF_DeleteFile(AT(name), status));
  for (auto name : {"/d", "/d"}) {
    int64_t files = 7, directories = 7;
    SHOW(TF_DeleteRecursively(AT(name), &files, &directories, status));
    printf("%d %d\n", (int)files, (int)directories);
  }
  SHOW(TF_CreateDir("nope://x", status));
}

static void process() {
  print_all(TF_GetLocalTempDirectories());
  for (auto extension : {"", "txt"}) {
    char* name = TF_GetTempFileName(extension);
    printf("%d %d\n", std::string(name).find(".txt") != std::string::npos, unlink(name));
    free(name);
  }
  for (uint64_t now : {TF_NowSeconds(), TF_NowMicros() / 1000000, TF_NowNanos() / 1000000000})
    printf("%d\n", labs((long)now - time(nullptr)) < 1000);

  TF_ThreadOptions options;
  TF_DefaultThreadOptions(&options);
  int done = 0;
  TF_JoinThread(TF_StartThread(&options, "worker", [](void* flag) { *(int*)flag = 1; }, &done));
  printf("%zu %zu %d %d\n", options.stack_size, options.guard_size, options.numa_node, done);

  void *library, *symbol;
  SHOW(TF_LoadSharedLibrary("libnope.so", status));
  SHOW(TF_LoadSharedLibrary("/etc/passwd", status));
  SHOW(library = TF_LoadSharedLibrary("libm.so.6", status));
  SHOW(TF_GetSymbolFromLibrary(library, "nope", status));
  SHOW(symbol = TF_GetSymbolFromLibrary(library, "fabs", status));
  printf("%g\n", ((double (*)(double))symbol)(-2));
  SHOW(TF_RegisterFilesystemPlugin("/no/plugin.so", status));
  SHOW(TF_RegisterFilesystemPlugin("libm.so.6", status));
}

int main(int count, char** arguments) {
  if (count > 1) {
    SHOW(TF_RegisterFilesystemPlugin(arguments[1], status));
    root = "one://";
    if (TF_GetCode(status) == TF_OK) files();
  } else {
    char folder[] = "/tmp/env-XXXXXX";
    root = mkdtemp(folder);
    files();
    rmdir(folder);
    process();
  }
  TF_DeleteStatus(status);
}
