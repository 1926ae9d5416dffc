// The example filesystem, with the fault that $FAULT names. It lists what it holds at exit.
#include <signal.h>
#include <stdio.h>

#define TF_InitPlugin init_example
#include "../../examples/memory_filesystem.c"
#undef TF_InitPlugin

static bool is(const char* fault) { return !strcmp(getenv("FAULT"), fault); }

static void faulty_appender(FILESYSTEM, const char* path, TF_WritableFile* file,
                            TF_Status* status) {
  if (is("crash")) raise(SIGSEGV);
  (is("truncates") ? new_writer : new_appender)(filesystem, path, file, status);
}

static void faulty_create_dir(FILESYSTEM, const char* path, TF_Status* status) {
  create_dir(filesystem, path, status);
  if (is("lenient") && TF_GetCode(status) == TF_ALREADY_EXISTS) TF_SetStatus(status, TF_OK, "");
}

__attribute__((destructor)) static void list_entries(void) {
  FILE* listing = fopen(getenv("LISTING"), "w");
  for (Entry* entry = entries; entry; entry = entry->next) fprintf(listing, "%s\n", entry->path);
  fclose(listing);
}

void TF_InitPlugin(TF_FilesystemPluginInfo* info) {
  init_example(info);
  info->ops->filesystem_ops->new_appendable_file = faulty_appender;
  info->ops->filesystem_ops->create_dir = faulty_create_dir;
  TF_Status* status = TF_NewStatus();
  create_dir(NULL, "/mine", status);
  TF_DeleteStatus(status);
}
