package cushim

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"cushim/generated/cuda"
)

// A Module is loaded code.
type Module struct {
	*Object[cuda.CUmodule]
	device cuda.CUdevice
}

// Load loads PTX, a cubin or a fat binary.
func (c *Context) Load(image []byte) (*Module, error) {
	ended := append(slices.Clip(image), 0)
	module, err := create(c.Object, func(module *cuda.CUmodule, ref *cuda.Cushim_ref) error {
		return cuda.CuModuleLoadData_owned(module, unsafe.Pointer(&ended[0]), ref)
	})
	if err != nil {
		return nil, err
	}
	return &Module{module, c.device}, nil
}

// A Kernel is a function of a module. It keeps the module from the collector, but not from Close.
type Kernel struct {
	module   *Module
	function cuda.CUfunction
	name     string
	sizes    []uint // of its parameters; nil if the driver cannot tell
}

// Kernel finds a kernel by its symbol. Declare it extern "C" for that to be its name.
func (m *Module) Kernel(name string) (*Kernel, error) {
	var function cuda.CUfunction
	var sizes []uint
	err := m.Do(func(module cuda.CUmodule) (err error) {
		if strings.ContainsRune(name, 0) {
			return cuda.CUDA_ERROR_NOT_FOUND
		}
		if err := cuda.CuModuleGetFunction(&function, module, cuda.CString(name)); err != nil {
			return err
		}
		sizes, err = parameterSizes(function)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cushim: kernel %q: %w", name, err)
	}
	return &Kernel{m, function, name, sizes}, nil
}

func parameterSizes(function cuda.CUfunction) ([]uint, error) {
	if !cuda.Has("cuFuncGetParamInfo") {
		return nil, nil
	}
	count := uint(math.MaxUint) // an older driver tells only by refusing an index, and logs that
	if cuda.Has("cuFuncGetParamCount") {
		if err := cuda.CuFuncGetParamCount(function, &count); err != nil {
			return nil, err
		}
	}
	sizes := []uint{}
	for index := range count {
		var offset, size uint
		err := cuda.CuFuncGetParamInfo(function, index, &offset, &size)
		if errors.Is(err, cuda.CUDA_ERROR_INVALID_VALUE) {
			break
		}
		if err != nil {
			return nil, err
		}
		sizes = append(sizes, size)
	}
	return sizes, nil
}

// Dim is an extent in up to three dimensions. A Y or Z of 0 means 1.
type Dim struct{ X, Y, Z uint32 }

// A Config says how a kernel is launched.
type Config struct {
	Grid, Block Dim
	SharedBytes uint32
	Stream      *Stream // nil for the default stream
}

// Threads gives a one-dimensional grid with at least so many threads.
func Threads(count int) Config {
	const block = 256
	blocks := min((max(count, 1)-1)/block+1, math.MaxUint32)
	return Config{Grid: Dim{X: uint32(blocks)}, Block: Dim{X: block}}
}

// On gives the same launch on a stream.
func (c Config) On(s *Stream) Config {
	c.Stream = s
	return c
}

// An operand is passed to a kernel as its handle.
type operand interface {
	enter(flags uint32, scope *cuda.Cushim_scope) error
}

// Launch queues the kernel. An argument is a buffer or another [Object], or else a number, array or
// struct that is laid out as the parameter is. Go's int is not C's: pass an int32.
func (k *Kernel) Launch(config Config, arguments ...any) error {
	if k.sizes != nil && len(arguments) != len(k.sizes) {
		return fmt.Errorf("cushim: kernel %s takes %d arguments, not %d", k.name, len(k.sizes), len(arguments))
	}
	return k.module.Do(func(cuda.CUmodule) error {
		var pinner runtime.Pinner
		defer pinner.Unpin()
		values := make([]unsafe.Pointer, len(arguments))
		scopes := make([]cuda.Cushim_scope, len(arguments))
		for i, argument := range arguments {
			if object, ok := argument.(operand); ok {
				if err := object.enter(cuda.CUSHIM_HOLD_ONLY, &scopes[i]); err != nil {
					return fmt.Errorf("cushim: argument %d of kernel %s: %w", i+1, k.name, err)
				}
				defer cuda.Cushim_leave(&scopes[i])
				argument = scopes[i].Handle
			}
			var err error
			if values[i], err = k.copyArgument(i, argument); err != nil {
				return err
			}
			pinner.Pin(values[i])
		}
		launch := func(stream cuda.CUstream) error {
			grid, block := config.Grid, config.Block
			err := cuda.CuLaunchKernel(k.function, grid.X, max(grid.Y, 1), max(grid.Z, 1),
				block.X, max(block.Y, 1), max(block.Z, 1), config.SharedBytes, stream,
				unsafe.SliceData(values), nil)
			if err != nil {
				return err
			}
			for _, argument := range arguments {
				if buffer, ok := argument.(queuedOperand); ok {
					err = errors.Join(err, buffer.queuedOn(stream, k.module.device))
				}
			}
			return err
		}
		if config.Stream == nil {
			return launch(0)
		}
		return config.Stream.hold(launch)
	})
}

func (k *Kernel) copyArgument(i int, argument any) (unsafe.Pointer, error) {
	value := reflect.ValueOf(argument)
	if !value.IsValid() || !isPlain(value.Type()) {
		return nil, fmt.Errorf("cushim: argument %d of kernel %s is %T, which means nothing on the device",
			i+1, k.name, argument)
	}
	if size := uint(value.Type().Size()); k.sizes != nil && size != k.sizes[i] {
		return nil, fmt.Errorf("cushim: argument %d of kernel %s has %d bytes, and %T has %d",
			i+1, k.name, k.sizes[i], argument, size)
	}
	copied := reflect.New(value.Type())
	copied.Elem().Set(value)
	return copied.UnsafePointer(), nil
}
