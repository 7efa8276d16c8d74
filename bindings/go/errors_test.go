package cushim_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"cushim"
	"cushim/generated/cuda"
	"cushim/generated/nvrtc"
)

// inChild tells whether the environment has these settings. If not, it runs the test in a process
// that does.
func inChild(t *testing.T, settings ...string) bool {
	if !slices.ContainsFunc(settings, func(s string) bool { return !slices.Contains(os.Environ(), s) }) {
		return true
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), settings...)
	if output, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return false
}

func TestCheckModeNamesTheGoLine(t *testing.T) {
	if !inChild(t, "CUSHIM_CHECK=1", "CUSHIM_STACKS=1") {
		return
	}
	stream := must(open(t).NewStream())
	var stale cuda.CUstream
	check(stream.Do(func(handle cuda.CUstream) error { stale = handle; return nil }))
	_, file, line, _ := runtime.Caller(0)
	check(stream.Close())
	wantText(t, cuda.CuStreamQuery(stale), fmt.Sprintf("%s:%d", filepath.Base(file), line+1))
}

func TestNoDriverIsExplained(t *testing.T) {
	const absent = "/absent/libcuda.so.1"
	if !inChild(t, "CUSHIM_CUDA_LIBRARY="+absent) {
		return
	}
	_, err := cushim.Open(0)
	wantError(t, err, cuda.CUDA_ERROR_SHARED_OBJECT_INIT_FAILED)
	wantText(t, err, absent)
	wantText(t, cuda.Load(""), absent)
}

// cushim keeps one explanation for each thread, and these goroutines share a few threads.
func TestAnExplanationStaysWithItsCall(t *testing.T) {
	open(t)
	together(func(worker int) {
		for i := 0; i < 200 && !t.Failed(); i++ {
			var scope cuda.Cushim_scope
			ref := cuda.Cushim_ref(0xabc000 + worker)
			wantText(t, cuda.Cushim_enter(ref, 0, &scope), fmt.Sprintf("%x", ref))
			runtime.Gosched()
			var failure *cushim.Error
			if _, err := cushim.Open(99); !errors.As(err, &failure) || failure.Explanation != "" {
				t.Errorf("got %v, want the driver's status alone", err)
			}
		}
	})
}

func TestAStatusThatTheHeaderLacks(t *testing.T) {
	wantText(t, cuda.CUresult(123456), "(123456)")
}

func TestCompileErrorsHaveTheLog(t *testing.T) {
	_, err := cushim.Compile("__global__ void f() { absent(); }")
	wantError(t, err, nvrtc.NVRTC_ERROR_COMPILATION)
	wantText(t, err, `source.cu(1): error: identifier "absent"`)
	_, err = cushim.Compile("", "--absent")
	wantError(t, err, nvrtc.NVRTC_ERROR_INVALID_OPTION)
	_, err = cushim.Compile("int\x00")
	wantText(t, err, "NUL at byte 3")
	must(cushim.Compile("static_assert(N == 3);", "-DN=3"))
}

func TestBadLaunches(t *testing.T) {
	gpu := open(t)
	module, scale := loadScale(gpu)
	_, err := module.Kernel("absent")
	wantError(t, err, cuda.CUDA_ERROR_NOT_FOUND)
	x, one := must(cushim.Alloc[float32](gpu, 1)), cushim.Threads(1)
	wantText(t, scale.Launch(one, x), "takes 3 arguments, not 1")
	wantText(t, scale.Launch(one, x, float32(2), 1), "argument 3 of kernel scale has 4 bytes, and int has 8")
	wantText(t, scale.Launch(one, []float32{1}, float32(2), int32(1)), "is []float32")
	wantText(t, scale.Launch(one, nil, float32(2), int32(1)), "is <nil>")
	check(x.Close())
	wantError(t, scale.Launch(one, x, float32(2), int32(1)), cushim.ErrClosed)
	check(module.Close())
	wantError(t, scale.Launch(one, uint64(0), float32(2), int32(0)), cushim.ErrClosed)
}
