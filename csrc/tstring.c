// TF_TString. Callers built against TensorFlow have its inline functions, so what one side
// allocates the other may free: a large string's bytes come from malloc.
#include "internal.h"

_Static_assert(sizeof(TF_TString) == 24, "TF_TString must have TensorFlow's size");

enum { TYPE_BITS = 2 };

TF_TString_Type impl_TF_StringGetType(const TF_TString* string) {
  return TF_TString_GetType(string);
}

size_t impl_TF_StringGetSize(const TF_TString* string) { return TF_TString_GetSize(string); }

size_t impl_TF_StringGetCapacity(const TF_TString* string) {
  return TF_TString_GetCapacity(string);
}

const char* impl_TF_StringGetDataPointer(const TF_TString* string) {
  return TF_TString_GetDataPointer(string);
}

void impl_TF_StringInit(TF_TString* string) { TF_TString_Init(string); }

void impl_TF_StringDealloc(TF_TString* string) {
  if (string) TF_TString_Dealloc(string);
}

// With its terminator, a large string fills whole 16-byte blocks. It shrinks by halves.
static size_t next_capacity(const TF_TString* string, size_t size) {
  size_t capacity = impl_TF_StringGetCapacity(string);
  if (size > capacity) return size | 15;
  bool shrinks = size < capacity / 2 && size < impl_TF_StringGetSize(string);
  return shrinks ? capacity / 2 | 15 : capacity;
}

void impl_TF_StringCopy(TF_TString* string, const char* source, size_t size) {
  TF_TString copy = {.u.raw = {{0}}};  // Made aside, since `source` may lie in `string`.
  char* bytes = copy.u.smll.str;
  if (size <= TF_TString_SmallCapacity) {
    copy.u.smll.size = (uint8_t)(size << TYPE_BITS);
  } else {
    size_t capacity = next_capacity(string, size);
    if (!(bytes = allocate(capacity + 1))) return;
    copy.u.large = (TF_TString_Large){size << TYPE_BITS | TF_TSTR_LARGE, capacity, bytes};
  }
  if (size) memcpy(bytes, source, size);
  impl_TF_StringDealloc(string);
  *string = copy;
}

void impl_TF_StringAssignView(TF_TString* string, const char* source, size_t size) {
  TF_TString_AssignView(string, source, size);
}

void tfe_string_sizes(const TF_TString* strings, size_t count, int64_t* sizes) {
  for (size_t i = 0; i < count; i++) sizes[i] = (int64_t)impl_TF_StringGetSize(strings + i);
}

void tfe_join_strings(const TF_TString* strings, size_t count, char* bytes) {
  for (size_t i = 0; i < count; i++) {
    size_t size = impl_TF_StringGetSize(strings + i);
    if (size) bytes = mempcpy(bytes, impl_TF_StringGetDataPointer(strings + i), size);
  }
}

// `bytes` has a terminator after each string, as callers who print one expect.
static void do_nothing(TStringOwnerCApi* owner) { (void)owner; }
static bool keep(TStringOwnerCApi* owner) { return !owner; }

// Freeing a view that has an owner empties it, which is how tfe/bridge/strings.py learns of that.
static TStringOwnerCApi the_tensor = {do_nothing, keep, NULL};

void tfe_view_strings(TF_TString* strings, size_t count, const char* bytes, const int64_t* sizes) {
  for (size_t i = 0; i < count; bytes += sizes[i++] + 1) {
    size_t size = (size_t)sizes[i];
    TF_TString_Init(strings + i);
    if (size <= TF_TString_SmallCapacity) {
      TF_TString_Copy(strings + i, bytes, size);
    } else {
      TF_TString_AssignViewWithOwner(strings + i, bytes, size, &the_tensor);
    }
  }
}
