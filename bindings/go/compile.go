package cushim

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"cushim/generated/cuda"
	"cushim/generated/nvrtc"
)

// A CompileError is NVRTC's refusal of a program or of its options.
type CompileError struct {
	Log string // the compiler's messages
	Err error  // an [*nvrtc.Error]
}

func (e *CompileError) Error() string { return strings.TrimSpace(e.Err.Error() + "\n" + e.Log) }
func (e *CompileError) Unwrap() error { return e.Err }

// Compile turns CUDA C++ into PTX with NVRTC. It needs neither a GPU nor the driver.
func Compile(source string, options ...string) (ptx []byte, err error) {
	for _, text := range append([]string{source}, options...) {
		if at := strings.IndexByte(text, 0); at >= 0 {
			return nil, fmt.Errorf("cushim: the source or an option has a NUL at byte %d", at)
		}
	}
	var handle nvrtc.NvrtcProgram
	var ref nvrtc.Cushim_ref
	name := nvrtc.CString("source.cu")
	if err := nvrtc.NvrtcCreateProgram_owned(&handle, nvrtc.CString(source), name, 0, nil, nil, &ref); err != nil {
		return nil, err
	}
	defer nvrtc.Cushim_release(ref)

	var pinner runtime.Pinner
	defer pinner.Unpin()
	texts := make([]*byte, len(options)+1)
	for i, option := range options {
		texts[i] = nvrtc.CString(option)
		pinner.Pin(texts[i])
	}
	if err := nvrtc.NvrtcCompileProgram(handle, int32(len(options)), &texts[0]); err != nil {
		log, _ := output(handle, nvrtc.NvrtcGetProgramLogSize, nvrtc.NvrtcGetProgramLog)
		return nil, &CompileError{string(log), err}
	}
	return output(handle, nvrtc.NvrtcGetPTXSize, nvrtc.NvrtcGetPTX)
}

// output gives one of a program's texts, without its NUL.
func output(program nvrtc.NvrtcProgram, getSize func(nvrtc.NvrtcProgram, *uint) error,
	get func(nvrtc.NvrtcProgram, *byte) error) ([]byte, error) {
	var size uint
	if err := getSize(program, &size); err != nil || size == 0 {
		return nil, err
	}
	text := make([]byte, size)
	if err := get(program, &text[0]); err != nil {
		return nil, err
	}
	return text[:size-1], nil
}

// Compile compiles CUDA C++ and loads it. Unless an option names an architecture, it is the newest
// that both NVRTC and the context's device have.
func (c *Context) Compile(source string, options ...string) (*Module, error) {
	if !slices.ContainsFunc(options, namesArchitecture) {
		architecture, err := c.architecture()
		if err != nil {
			return nil, err
		}
		options = append([]string{fmt.Sprintf("-arch=compute_%d", architecture)}, options...)
	}
	ptx, err := Compile(source, options...)
	if err != nil {
		return nil, err
	}
	return c.Load(ptx)
}

// A device may be newer than NVRTC. One that is too old for it gets its own number, and NVRTC's refusal.
func (c *Context) architecture() (int, error) {
	major, majorErr := c.Attribute(cuda.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
	minor, minorErr := c.Attribute(cuda.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
	var count int32
	if err := cmp.Or(majorErr, minorErr, nvrtc.NvrtcGetNumSupportedArchs(&count)); err != nil {
		return 0, err
	}
	known := make([]int32, count)
	if err := nvrtc.NvrtcGetSupportedArchs(unsafe.SliceData(known)); err != nil {
		return 0, err
	}
	own, best := major*10+minor, 0
	for _, number := range known {
		if int(number) <= own {
			best = max(best, int(number))
		}
	}
	return cmp.Or(best, own), nil
}

func namesArchitecture(option string) bool {
	return strings.HasPrefix(option, "-arch") || strings.HasPrefix(option, "--gpu-architecture")
}
