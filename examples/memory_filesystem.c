// A filesystem plugin that keeps the files of "mem://" in memory. It works in TensorFlow too.
//
//   cc -shared -fPIC examples/memory_filesystem.c $(tfe config --cflags) -o memory_filesystem.so
//
// It has only the operations that have no default. Renaming, copying, globbing and the recursive
// operations are built on these by the host, which also cleans each path: "/a/b" for
// "mem://x/a//b".
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/env.h"
#include "tensorflow/c/experimental/filesystem/filesystem_interface.h"

// A file or directory. A file that is deleted while it is open lives on until it is closed.
typedef struct Entry {
  struct Entry* next;
  int references;  // One for the list, and one for each open file.
  TF_FileStatistics stats;
  char* data;
  char path[];
} Entry;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;  // Guards all the entries.
static Entry* entries;
static Entry root = {.stats = {.is_directory = true}};

// ---- The list of entries. The mutex is held. ----

static void* fail(TF_Status* status, TF_Code code, const char* message) {
  TF_SetStatus(status, code, message);
  return NULL;
}

// The entry for the first `length` characters of a path.
static Entry* look_up(const char* path, size_t length) {
  if (length <= 1) return &root;
  Entry* entry = entries;
  while (entry && (strncmp(entry->path, path, length) || entry->path[length])) entry = entry->next;
  return entry;
}

static bool has_parents(const char* path, TF_Status* status) {
  for (const char* slash = path; (slash = strchr(slash + 1, '/'));) {
    Entry* parent = look_up(path, (size_t)(slash - path));
    if (!parent) return fail(status, TF_NOT_FOUND, "a parent directory does not exist");
    if (!parent->stats.is_directory) return fail(status, TF_FAILED_PRECONDITION, "inside a file");
  }
  return true;
}

static Entry* find(const char* path, TF_Status* status) {
  if (!has_parents(path, status)) return NULL;
  Entry* entry = look_up(path, strlen(path));
  return entry ? entry : fail(status, TF_NOT_FOUND, "no such file or directory");
}

static Entry* find_kind(const char* path, bool is_directory, TF_Status* status) {
  Entry* entry = find(path, status);
  if (!entry || entry->stats.is_directory == is_directory) return entry;
  return fail(status, TF_FAILED_PRECONDITION, is_directory ? "not a directory" : "not a file");
}

static Entry* add(const char* path, bool is_directory, TF_Status* status) {
  if (!has_parents(path, status)) return NULL;
  if (look_up(path, strlen(path))) return fail(status, TF_ALREADY_EXISTS, "the name is taken");
  Entry* entry = malloc(sizeof *entry + strlen(path) + 1);
  if (!entry) return fail(status, TF_RESOURCE_EXHAUSTED, "out of memory");
  *entry = (Entry){entries, 1, {0, (int64_t)TF_NowNanos(), is_directory}, NULL};
  strcpy(entry->path, path);
  return entries = entry;
}

static void release(Entry* entry) {
  if (--entry->references) return;
  free(entry->data);
  free(entry);
}

// The entry's name if it lies directly in the directory, and otherwise null.
static const char* name_in(const Entry* directory, const Entry* entry) {
  const char* slash = strrchr(entry->path, '/');
  return look_up(entry->path, (size_t)(slash - entry->path)) == directory ? slash + 1 : NULL;
}

static int count_children(const Entry* directory) {
  int count = 0;
  for (Entry* entry = entries; entry; entry = entry->next) count += !!name_in(directory, entry);
  return count;
}

// ---- Open files ----

static Entry* open_entry(const char* path, bool create, bool truncate, TF_Status* status) {
  pthread_mutex_lock(&mutex);
  bool is_new = create && !look_up(path, strlen(path));
  Entry* entry = is_new ? add(path, false, status) : find_kind(path, false, status);
  if (entry) entry->references++;
  if (entry && truncate) entry->stats = (TF_FileStatistics){0, (int64_t)TF_NowNanos(), false};
  pthread_mutex_unlock(&mutex);
  return entry;
}

static void close_entry(Entry* entry) {
  pthread_mutex_lock(&mutex);
  release(entry);
  pthread_mutex_unlock(&mutex);
}

static void clean_up_reader(TF_RandomAccessFile* file) { close_entry(file->plugin_file); }
static void clean_up_writer(TF_WritableFile* file) { close_entry(file->plugin_file); }

static int64_t read_at(const TF_RandomAccessFile* file, uint64_t offset, size_t n, char* buffer,
                       TF_Status* status) {
  Entry* entry = file->plugin_file;
  pthread_mutex_lock(&mutex);
  uint64_t length = (uint64_t)entry->stats.length, rest = offset < length ? length - offset : 0;
  size_t count = rest < n ? rest : n;
  if (count) memcpy(buffer, entry->data + offset, count);
  pthread_mutex_unlock(&mutex);
  if (count < n) fail(status, TF_OUT_OF_RANGE, "the file ends here");
  return (int64_t)count;
}

static void append(const TF_WritableFile* file, const char* buffer, size_t n, TF_Status* status) {
  Entry* entry = file->plugin_file;
  pthread_mutex_lock(&mutex);
  char* data = realloc(entry->data, (size_t)entry->stats.length + n + 1);
  if (data) {
    if (n) memcpy(data + entry->stats.length, buffer, n);
    entry->data = data;
    entry->stats.length += (int64_t)n;
    entry->stats.mtime_nsec = (int64_t)TF_NowNanos();
  } else {
    fail(status, TF_RESOURCE_EXHAUSTED, "out of memory");
  }
  pthread_mutex_unlock(&mutex);
}

static int64_t tell(const TF_WritableFile* file, TF_Status* status) {
  (void)status;
  pthread_mutex_lock(&mutex);
  int64_t length = ((Entry*)file->plugin_file)->stats.length;
  pthread_mutex_unlock(&mutex);
  return length;
}

static void close_writer(const TF_WritableFile* file, TF_Status* status) {
  (void)file, (void)status;  // Every append is visible at once.
}

// ---- The filesystem. Its state is global, so its own pointer goes unused. ----

#define FILESYSTEM const TF_Filesystem* filesystem __attribute__((unused))

static void init(TF_Filesystem* filesystem, TF_Status* status) { (void)filesystem, (void)status; }
static void clean_up(TF_Filesystem* filesystem) { (void)filesystem; }

static void new_reader(FILESYSTEM, const char* path, TF_RandomAccessFile* file, TF_Status* status) {
  file->plugin_file = open_entry(path, false, false, status);
}

static void new_writer(FILESYSTEM, const char* path, TF_WritableFile* file, TF_Status* status) {
  file->plugin_file = open_entry(path, true, true, status);
}

static void new_appender(FILESYSTEM, const char* path, TF_WritableFile* file, TF_Status* status) {
  file->plugin_file = open_entry(path, true, false, status);
}

static void create_dir(FILESYSTEM, const char* path, TF_Status* status) {
  pthread_mutex_lock(&mutex);
  add(path, true, status);
  pthread_mutex_unlock(&mutex);
}

static void delete_entry(const char* path, bool is_directory, TF_Status* status) {
  pthread_mutex_lock(&mutex);
  Entry* entry = find_kind(path, is_directory, status);
  if (entry && is_directory && (entry == &root || count_children(entry))) {
    fail(status, TF_FAILED_PRECONDITION, "the directory is the root, or is not empty");
  } else if (entry) {
    Entry** link = &entries;
    while (*link != entry) link = &(*link)->next;
    *link = entry->next;
    release(entry);
  }
  pthread_mutex_unlock(&mutex);
}

static void delete_file(FILESYSTEM, const char* path, TF_Status* status) {
  delete_entry(path, false, status);
}

static void delete_dir(FILESYSTEM, const char* path, TF_Status* status) {
  delete_entry(path, true, status);
}

static void get_stats(FILESYSTEM, const char* path, TF_FileStatistics* stats, TF_Status* status) {
  pthread_mutex_lock(&mutex);
  Entry* entry = find(path, status);
  if (entry) *stats = entry->stats;
  pthread_mutex_unlock(&mutex);
}

static void path_exists(FILESYSTEM, const char* path, TF_Status* status) {
  get_stats(filesystem, path, &(TF_FileStatistics){0}, status);
}

// A copy for the host, which frees it with `plugin_memory_free`.
static void* hand_over(const void* data, size_t size) {
  void* copy = malloc(size);
  return copy ? memcpy(copy, data, size) : NULL;
}

static int get_children(FILESYSTEM, const char* path, char*** names, TF_Status* status) {
  int count = -1;
  pthread_mutex_lock(&mutex);
  Entry* directory = find_kind(path, true, status);
  if (directory && (*names = malloc(sizeof **names * (size_t)(count_children(directory) + 1)))) {
    count = 0;
    for (Entry* entry = entries; entry; entry = entry->next) {
      const char* name = name_in(directory, entry);
      if (name) (*names)[count++] = hand_over(name, strlen(name) + 1);
    }
  } else if (directory) {
    fail(status, TF_RESOURCE_EXHAUSTED, "out of memory");
  }
  pthread_mutex_unlock(&mutex);
  return count;
}

void TF_InitPlugin(TF_FilesystemPluginInfo* info) {
  TF_RandomAccessFileOps reader = {.cleanup = clean_up_reader, .read = read_at};
  TF_WritableFileOps writer = {
      .cleanup = clean_up_writer, .append = append, .tell = tell, .close = close_writer};
  TF_FilesystemOps filesystem = {
      .init = init,
      .cleanup = clean_up,
      .new_random_access_file = new_reader,
      .new_writable_file = new_writer,
      .new_appendable_file = new_appender,
      .create_dir = create_dir,
      .delete_file = delete_file,
      .delete_dir = delete_dir,
      .path_exists = path_exists,
      .stat = get_stats,
      .get_children = get_children,
  };
  TF_FilesystemPluginOps scheme = {
      .scheme = hand_over("mem", sizeof "mem"),
      .filesystem_ops = hand_over(&filesystem, sizeof filesystem),
      .random_access_file_ops = hand_over(&reader, sizeof reader),
      .writable_file_ops = hand_over(&writer, sizeof writer),
  };
  TF_SetFilesystemVersionMetadata(&scheme);
  *info = (TF_FilesystemPluginInfo){1, hand_over(&scheme, sizeof scheme), malloc, free};
}
