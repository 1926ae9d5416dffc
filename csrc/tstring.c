// TF_TString. Callers built against TensorFlow have its inline functions, so what one side
// allocates the other may free: a large string's bytes come from malloc.
#include "internal.h"

_Static_assert(sizeof(TF_TString) == 24, "TF_TString must have TensorFlow's size");

enum { TYPE_BITS = 2 };

TF_TString_Type impl_TF_StringGetType(const TF_TString* string) {
  return string->u.raw.raw[0] & TF_TSTR_TYPE_MASK;
}

size_t impl_TF_StringGetSize(const TF_TString* string) {
  switch (impl_TF_StringGetType(string)) {
    case TF_TSTR_SMALL:
      return string->u.smll.size >> TYPE_BITS;
    case TF_TSTR_OFFSET:
      return string->u.offset.size >> TYPE_BITS;
    default:
      return string->u.large.size >> TYPE_BITS;
  }
}

size_t impl_TF_StringGetCapacity(const TF_TString* string) {
  switch (impl_TF_StringGetType(string)) {
    case TF_TSTR_SMALL:
      return TF_TString_SmallCapacity;
    case TF_TSTR_LARGE:
      return string->u.large.cap;
    default:
      return 0;
  }
}

const char* impl_TF_StringGetDataPointer(const TF_TString* string) {
  switch (impl_TF_StringGetType(string)) {
    case TF_TSTR_SMALL:
      return string->u.smll.str;
    case TF_TSTR_LARGE:
      return string->u.large.ptr;
    case TF_TSTR_OFFSET:
      return (const char*)string + string->u.offset.offset;
    default:
      return string->u.view.ptr;
  }
}

void impl_TF_StringInit(TF_TString* string) { memset(string, 0, sizeof *string); }

void impl_TF_StringDealloc(TF_TString* string) {
  if (!string) return;
  TF_TString_Type type = impl_TF_StringGetType(string);
  if (type == TF_TSTR_LARGE) {
    free(string->u.large.ptr);
  } else if (type == TF_TSTR_VIEW && string->u.view.owner_ref) {
    string->u.view.owner_ref->unref(string->u.view.owner_ref);
  } else {
    return;
  }
  impl_TF_StringInit(string);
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
  impl_TF_StringDealloc(string);
  string->u.view = (TF_TString_View){size << TYPE_BITS | TF_TSTR_VIEW, source, NULL};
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
void tfe_view_strings(TF_TString* strings, size_t count, const char* bytes, const int64_t* sizes) {
  for (size_t i = 0; i < count; bytes += sizes[i++] + 1) {
    size_t size = (size_t)sizes[i];
    impl_TF_StringInit(strings + i);
    (size <= TF_TString_SmallCapacity ? impl_TF_StringCopy : impl_TF_StringAssignView)(strings + i,
                                                                                       bytes, size);
  }
}
