package cushim_test

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cushim"
	"cushim/internal/simulator"
)

const scaleSource = `extern "C" __global__ void scale(float *x, float by, int n) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < n) x[i] *= by;
}`

var scalePTX = sync.OnceValue(func() []byte { return must(cushim.Compile(scaleSource)) })

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func wantError(t *testing.T, err, wanted error) {
	t.Helper()
	if !errors.Is(err, wanted) {
		t.Errorf("got the error %v, want %v", err, wanted)
	}
}

func wantText(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func wantValues(t *testing.T, got []float32, wanted ...float32) {
	t.Helper()
	if !slices.Equal(got, wanted) {
		t.Errorf("got %v, want %v", got, wanted)
	}
}

func needSimulator(t *testing.T) {
	if !simulator.Present {
		t.Skip("needs the simulator's controls")
	}
}

// open gives a context. At the end of the test, the collector must be able to free everything.
func open(t *testing.T) *cushim.Context {
	t.Cleanup(func() {
		settle(t, "nothing is left", func() bool {
			if simulator.Present {
				if live, _ := simulator.Count(); live != 0 {
					return false
				}
			}
			return cushim.Live() == cushim.Counts{}
		})
		if simulator.Present {
			if _, refused := simulator.Count(); refused != 0 {
				t.Errorf("the driver refused %d destroys", refused)
			}
		}
	})
	return must(cushim.Open(0))
}

// settle collects until the condition holds.
func settle(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(start) > 20*time.Second {
			t.Fatalf("it never came true that %s: %+v", what, cushim.Live())
		}
		runtime.GC()
		check(cushim.Flush())
	}
}

func loadScale(gpu *cushim.Context) (*cushim.Module, *cushim.Kernel) {
	module := must(gpu.Load(scalePTX()))
	return module, must(module.Kernel("scale"))
}
