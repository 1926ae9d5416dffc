// Macros that the other headers share.

#ifndef TENSORFLOW_C_C_API_MACROS_H_
#define TENSORFLOW_C_C_API_MACROS_H_

#include <stddef.h>

#ifndef TF_CAPI_EXPORT
#define TF_CAPI_EXPORT __attribute__((visibility("default")))
#endif

// Every pointer argument is required unless it has one of these marks. The
// build turns them into the checks that each function makes.
#ifndef TFE_OPTIONAL
#define TFE_OPTIONAL        // May be null, and so may an array's items.
#define TFE_ARRAY(count)    // Holds `count` items, and may be null if that is 0.
#define TFE_OUTPUTS(count)  // The same, for results. They are null on failure.
#endif

#ifndef TF_Bool
#define TF_Bool unsigned char
#endif

// The size of TYPE up to and including MEMBER, without trailing padding.
#ifndef TF_OFFSET_OF_END
#define TF_OFFSET_OF_END(TYPE, MEMBER) (offsetof(TYPE, MEMBER) + sizeof(((TYPE*)0)->MEMBER))
#endif

#endif  // TENSORFLOW_C_C_API_MACROS_H_
