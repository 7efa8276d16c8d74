package cushim

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"time"

	"cushim/generated/cuda"
)

// The collector cannot see that the device is full, so an allocation that fails runs it.
var watchPressure = sync.OnceValue(func() error {
	function, data := cuda.Bind(collect)
	return cuda.Cushim_on_pressure(0, function, data)
})

// Other code's cleanups may block, even on the goroutine that is allocating.
const cleanupPatience = time.Second

// collect finds the unreachable objects, and waits until their cleanups have released them.
func collect() {
	runtime.GC()
	cleanups := []metrics.Sample{
		{Name: "/gc/cleanups/queued:cleanups"},
		{Name: "/gc/cleanups/executed:cleanups"},
	}
	for start := time.Now(); time.Since(start) < cleanupPatience; time.Sleep(100 * time.Microsecond) {
		metrics.Read(cleanups)
		if cleanups[1].Value.Uint64() >= cleanups[0].Value.Uint64() {
			return
		}
	}
}
