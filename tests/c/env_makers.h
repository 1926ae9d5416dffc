// For makers.h: the opaque types of env.h.
#pragma once

static TF_WritableFileHandle* new_file(void) {
  TF_WritableFileHandle* file = NULL;
  TF_NewWritableFile("/dev/null", &file, status);
  return file;
}

static void close_file(TF_WritableFileHandle* file) { TF_CloseWritableFile(file, status); }

static void no_work(void* argument) { (void)argument; }

MAKER(TF_StringStream, TF_GetLocalTempDirectories())
MAKER(TF_Thread, TF_StartThread(memory_argument(), "walker", no_work, NULL))
MAKER(TF_WritableFileHandle, new_file())
