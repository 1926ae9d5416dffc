// Marks on parameters. They expand to nothing, and the build turns them into the checks that each
// function makes. Every pointer argument is required unless it has one.
//
// They have a file of their own so that tfe's headers also work on top of TensorFlow's.

#ifndef TFE_MARKS_H_
#define TFE_MARKS_H_

#ifndef TFE_OPTIONAL
#define TFE_OPTIONAL        // May be null, and so may an array's items.
#define TFE_ARRAY(count)    // Holds `count` items, and may be null if that is 0.
#define TFE_OUTPUTS(count)  // The same, for results. They are null on failure.
#endif

#endif  // TFE_MARKS_H_
