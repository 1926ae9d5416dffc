// One task of a job. It makes a call for each line of its input, and prints how that went.
#include "support.h"

#include <sys/wait.h>

static TFE_Context* context;

static void obey(char* line) {
  const char* command = strsep(&line, " \n");
  const char* name = strsep(&line, " \n");
  const char* rest = strsep(&line, "\n");
  TF_Buffer* value = TF_NewBuffer();
  if (!strcmp(command, "insert")) TFE_InsertConfigKeyValue(context, name, rest, status);
  if (!strcmp(command, "get")) TFE_GetConfigKeyValue(context, name, atoll(rest), value, status);
  if (!strcmp(command, "delete")) TFE_DeleteConfigKeyValue(context, name, status);
  if (!strcmp(command, "barrier")) TFE_WaitAtBarrier(context, name, atoll(rest), status);
  printf("%d %s%.*s\n", TF_GetCode(status), TF_Message(status), (int)value->length,
         value->data ? (const char*)value->data : "");
  fflush(stdout);
  TF_DeleteBuffer(value);
}

static void* obey_aside(void* line) {
  status = TF_NewStatus();
  obey(line);
  TF_DeleteStatus(status);
  free(line);
  return NULL;
}

// A line that starts with "&" gets a thread, and one with "|" a child process.
TEST(serve) {
  context = new_context();
  pthread_t threads[8];
  int count = 0;
  for (char line[256]; fgets(line, sizeof line, stdin);) {
    if (*line == '&') {
      CHECK(!pthread_create(threads + count++, NULL, obey_aside, strdup(line + 1)));
    } else if (*line != '|') {
      obey(line);
    } else if (!fork()) {
      obey(line + 1);
      _exit(0);
    }
  }
  TFE_DeleteContext(context);
  while (count) pthread_join(threads[--count], NULL);
  while (wait(NULL) > 0) continue;
}
