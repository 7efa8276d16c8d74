package nvrtc

// This is the one file here that is not generated. A program may hold only one runtime, so package
// cuda has all the C, also for a program that imports this package alone.
import _ "cushim/generated/cuda"
