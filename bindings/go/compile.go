package cushim

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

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

// Compile compiles CUDA C++ for the context's device, and loads it.
func (c *Context) Compile(source string, options ...string) (*Module, error) {
	major, err := c.Attribute(cuda.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
	if err != nil {
		return nil, err
	}
	minor, err := c.Attribute(cuda.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(options, namesArchitecture) {
		options = append([]string{fmt.Sprintf("-arch=compute_%d%d", major, minor)}, options...)
	}
	ptx, err := Compile(source, options...)
	if err != nil {
		return nil, err
	}
	return c.Load(ptx)
}

func namesArchitecture(option string) bool {
	return strings.HasPrefix(option, "-arch") || strings.HasPrefix(option, "--gpu-architecture")
}
