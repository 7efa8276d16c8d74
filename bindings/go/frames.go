package cushim

import (
	"runtime"
	"strings"
	"sync"

	"cushim/generated/cuda"
)

var wantsFrames = sync.OnceValue(func() bool { return cuda.Cushim_wants_frames() != 0 })

// onThread keeps f on one thread. Check mode cannot walk a Go stack, so if it keeps stacks, it is
// told which line called this package.
func onThread(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if wantsFrames() {
		frame := caller()
		file, function := cuda.CString(frame.File), cuda.CString(frame.Function)
		var pinner runtime.Pinner
		pinner.Pin(file)
		pinner.Pin(function)
		defer pinner.Unpin()
		cuda.Cushim_set_frame(file, int32(frame.Line), function)
		defer cuda.Cushim_set_frame(nil, 0, nil)
	}
	return f()
}

func caller() runtime.Frame {
	var counters [16]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(1, counters[:])])
	for {
		if frame, more := frames.Next(); !more || !strings.HasPrefix(frame.Function, "cushim.") {
			return frame
		}
	}
}
